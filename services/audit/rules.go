package audit

import (
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// advance is nil for a reminder, which changes nothing about who allowed what.
func advance(advanced *runtimev1.Advanced) *auditv1.Entry {
	entry := &auditv1.Entry{TurnId: advanced.GetTurnId(), PendingId: advanced.GetPendingId()}
	switch advanced.GetAdvance() {
	case runtimev1.Advance_ADVANCE_VOTED:
		tally := &auditv1.Tally{}
		for _, vote := range advanced.GetVotes() {
			entry.Actor, tally.Approvers = vote.GetBy(), append(tally.Approvers, vote.GetBy())
		}
		entry.Kind = &auditv1.Entry_RequestVoted{RequestVoted: tally}
	case runtimev1.Advance_ADVANCE_ESCALATED:
		entry.Kind = &auditv1.Entry_RequestEscalated{RequestEscalated: &auditv1.Escalation{Answerers: advanced.GetEscalatedTo()}}
	default:
		return nil
	}
	return entry
}
