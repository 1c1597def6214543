package audit

import (
	"slices"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// pauseEntry returns the entry for a turn that parks or goes on. Only the turn that made a request has these events,
// so its parents log nothing. An ask pauses no turn of Reins's, and a turn that ends with its request never resumes.
func pauseEntry(source *runtimev1.Entry, event *runtimev1.Event) *auditv1.Entry {
	if parked := event.GetParked(); parked != nil && parked.GetAsker() == "" {
		pending := parked.GetPending()
		return &auditv1.Entry{TurnId: pending.GetTurnId(), Kind: &auditv1.Entry_TurnInterrupted{TurnInterrupted: &auditv1.Interrupted{
			Type: auditv1.InterruptionType_INTERRUPTION_TYPE_APPROVAL_PENDING, Checkpoint: pending.GetId(),
		}}}
	}
	if resolved := event.GetResolved(); resolved != nil && !resolved.GetAsk() && !ends(source, resolved.GetTurnId()) {
		return &auditv1.Entry{TurnId: resolved.GetTurnId(), Kind: &auditv1.Entry_TurnResumed{TurnResumed: &auditv1.Resumed{
			FromCheckpoint: resolved.GetPendingId(),
		}}}
	}
	return nil
}

func ends(source *runtimev1.Entry, turnID string) bool {
	return slices.ContainsFunc(source.GetEvents(), func(event *runtimev1.Event) bool {
		return event.GetTurnEnded() != nil && event.GetTurnEnded().GetTurnId() == turnID
	})
}
