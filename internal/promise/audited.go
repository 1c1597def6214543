package promise

import (
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Audited checks that each request, decision and execution is in the audit log exactly once, as it happened.
func Audited(h *History) error {
	return judge(h, "Audited", func(t *Tenant, broken breach) {
		actions, requests, endings := t.actions(), map[string]int{}, map[string]int{}
		for i, entry := range t.Audit {
			id := entry.GetPendingId()
			switch action := actions[id]; {
			case entry.GetSeq() != int64(i+1):
				broken("entry %d has seq %d", i+1, entry.GetSeq())
			case id != "" && action == nil:
				broken("entry %d is about %s, which the inbox lacks", i+1, id)
			case !faithful(entry, action):
				broken("the inbox has {%v}, and the log {%v}", action, entry)
			}
			if entry.GetRequestCreated() != nil {
				requests[id]++
			} else if entry.GetRequestDecided() != nil || entry.GetRequestRetired() != nil {
				endings[id]++
			}
		}
		for id, action := range actions {
			if requests[id] != 1 || action.GetResolution() != nil && endings[id] != 1 {
				broken("%s is logged as requested %d times, and as resolved %d times", id, requests[id], endings[id])
			}
		}
		executionsAreLogged(t, broken)
		votesAreLogged(t, broken)
	})
}

func faithful(entry *auditv1.Entry, action *supervisev1.PendingAction) bool {
	holds := func(content *auditv1.Content, value string) bool {
		return content == nil && value == "" || content.GetSha256() == digest(value)
	}
	request, decision, resolution := entry.GetRequestCreated(), entry.GetRequestDecided(), action.GetResolution()
	switch {
	case request != nil:
		return request.GetPrompt() == action.GetPrompt() && holds(request.GetInput(), action.GetAction().GetInputJson())
	case decision != nil:
		return entry.GetActor() == resolution.GetBy() && decision.GetDecision() == resolution.GetDecision() &&
			decision.GetNote() == resolution.GetNote() && holds(decision.GetInput(), resolution.GetInputJson())
	case entry.GetRequestRetired() != nil:
		return resolution.GetOutcome() == supervisev1.Outcome_OUTCOME_RETIRED && entry.GetRequestRetired().GetReason() == resolution.GetReason()
	}
	return true
}

func executionsAreLogged(t *Tenant, broken breach) {
	for call, times := range count(t.Logs, (*auditv1.Entry).GetExecutionFinished, (*auditv1.Entry).GetCallId) {
		if times > 1 {
			broken("call %s is logged as finished %d times", call, times)
		}
	}
	begun := count(t.Logs, (*auditv1.Entry).GetExecutionBegun, func(entry *auditv1.Entry) string { return entry.GetExecutionBegun().GetInputSha256() })
	for input, times := range t.Ran {
		if logged := begun[digest(input)]; logged < times {
			broken("%s ran %d times, and is logged %d times", input, times, logged)
		}
	}
}
