package promise

import (
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Gated checks that nothing ran before an approval or a rule allowed it.
func Gated(h *History) error {
	return judge(h, "Gated", func(t *Tenant, broken breach) {
		approvals, allowedCalls, allowedInputs := map[string]bool{}, map[string]bool{}, map[string]bool{}
		for _, entry := range t.Audit {
			switch {
			case entry.GetRequestDecided().GetDecision() == supervisev1.DecisionKind_DECISION_KIND_APPROVE:
				approvals[entry.GetPendingId()] = true
			case entry.GetCallAllowed() != nil:
				allowedCalls[entry.GetCallId()], allowedInputs[entry.GetCallAllowed().GetInput().GetSha256()] = true, true
			case entry.GetExecutionBegun() != nil || completed(entry):
				if !approvals[entry.GetPendingId()] && !allowedCalls[entry.GetCallId()] {
					broken("call %s ran with no approval before it", entry.GetCallId())
				}
			}
		}
		for _, action := range t.Inbox {
			if approved(action) {
				allowedInputs[digest(permitted(action))] = true
				keptItsRules(action, broken)
			}
		}
		for input := range t.Ran {
			if !allowedInputs[digest(input)] {
				broken("%s ran, and no one approved it", input)
			}
		}
	})
}

// Exact checks that what ran is what the approver saw or wrote, and that it ran at most once.
func Exact(h *History) error {
	return judge(h, "Exact", func(t *Tenant, broken breach) {
		actions, permits, done := t.actions(), map[string]int{}, map[string]int{}
		for _, action := range t.Inbox {
			if approved(action) {
				permits[digest(permitted(action))]++
			}
		}
		for _, entry := range t.Audit {
			begun, action := entry.GetExecutionBegun(), actions[entry.GetPendingId()]
			switch {
			case entry.GetCallAllowed() != nil:
				permits[entry.GetCallAllowed().GetInput().GetSha256()]++
			case entry.GetExecutionFinished().GetOutcome() == auditv1.Outcome_OUTCOME_DONE:
				done[entry.GetExecutionFinished().GetInputSha256()]++
			case begun != nil && action != nil && begun.GetInputSha256() != digest(permitted(action)):
				broken("%s allowed %s, and something else began", action.GetId(), permitted(action))
			}
		}
		for call, times := range count(t.Logs, (*auditv1.Entry).GetExecutionBegun, (*auditv1.Entry).GetCallId) {
			if times > 1 {
				broken("call %s began %d times", call, times)
			}
		}
		if t.Ran == nil {
			return
		}
		for input, times := range t.Ran {
			hash := digest(input)
			if done[hash] -= times; permits[hash] > 0 && times > permits[hash] {
				broken("%s ran %d times on %d approvals", input, times, permits[hash])
			}
		}
		for hash, missing := range done {
			if missing > 0 {
				broken("the input with digest %s is recorded as done %d times more than it ran", hash, missing)
			}
		}
	})
}
