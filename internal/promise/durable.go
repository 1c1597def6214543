package promise

import (
	"slices"

	"google.golang.org/protobuf/proto"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// Durable checks that whatever a client was told still holds at the end, and that each approval took effect.
func Durable(h *History) error {
	return judge(h, "Durable", func(t *Tenant, broken breach) {
		actions := t.actions()
		begun := count(t.Logs, (*auditv1.Entry).GetExecutionBegun, (*auditv1.Entry).GetPendingId)
		finished := count(t.Logs, (*auditv1.Entry).GetExecutionFinished, (*auditv1.Entry).GetPendingId)
		resets := count(t.Logs, (*auditv1.Entry).GetSessionReset, sessionOf)
		for _, call := range t.Calls {
			action := actions[call.PendingID]
			if call.Resolution != nil && !proto.Equal(call.Resolution, action.GetResolution()) {
				broken("%s of %s was told {%v}, and the inbox has {%v}", call.Op, call.PendingID, call.Resolution, action.GetResolution())
			}
			if call.Code != "" {
				continue
			}
			status, kept := t.Turns[call.Turn]
			switch {
			case call.PendingID != "" && action == nil:
				broken("%s of %s was acknowledged, and the inbox lacks it", call.Op, call.PendingID)
			case call.Op == Claim && begun[call.PendingID] == 0, call.Op == Report && finished[call.PendingID] == 0:
				broken("the %s of %s was acknowledged and is lost", call.Op, call.PendingID)
			case call.Op == Decide && call.Resolution == nil && !slices.Contains(voters(action), call.By):
				broken("the vote of %s on %s was acknowledged and is lost", call.By, call.PendingID)
			case call.Op == Reset && resets[call.Turn] == 0:
				broken("the reset of %v was acknowledged and is lost", call.Turn)
			case t.Turns != nil && call.Status != 0 && (!kept || Over(call.Status) && status != call.Status):
				broken("%s of %v was told %s, and it ended as %s", call.Op, call.Turn, call.Status, status)
			}
		}
		approvalsTookEffect(t, broken)
	})
}

func approvalsTookEffect(t *Tenant, broken breach) {
	outcomes := map[string]auditv1.Outcome{}
	for _, entry := range t.Audit {
		if finished := entry.GetExecutionFinished(); finished != nil {
			outcomes[entry.GetPendingId()] = finished.GetOutcome()
		}
	}
	for _, action := range t.Inbox {
		status, ofTurn := t.Turns[turnOf(action)]
		if !ofTurn || !approved(action) {
			continue
		}
		outcome, finished := outcomes[action.GetId()]
		if !finished || outcome == auditv1.Outcome_OUTCOME_NOT_RUN && status == runtimev1.TurnStatus_TURN_STATUS_COMPLETED {
			broken("%s was approved and never ran, and its turn is %s", action.GetId(), status)
		}
	}
}

// Over reports whether a turn has ended.
func Over(status runtimev1.TurnStatus) bool {
	return status == runtimev1.TurnStatus_TURN_STATUS_COMPLETED || status == runtimev1.TurnStatus_TURN_STATUS_FAILED ||
		status == runtimev1.TurnStatus_TURN_STATUS_CANCELLED
}

func sessionOf(entry *auditv1.Entry) TurnKey {
	return TurnKey{Agent: entry.GetAgent(), Session: entry.GetSession()}
}
