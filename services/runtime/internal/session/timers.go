package session

import (
	"cmp"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// maxReminders keeps a forgotten action from growing the journal for ever.
const maxReminders = 100

// timers says when each thing is next due for a request. What will not happen is nil.
type timers struct{ expiry, escalation, reminder *timestamppb.Timestamp }

func timersOf(pending *journal.Pending) timers {
	rules, now := pending.Parked.Rules, standing(pending)
	due := timers{expiry: pending.Parked.Pending.ExpiresAt}
	if now.EscalatedTo == nil {
		due.escalation = later(rules.Since, rules.EscalateAfter)
	}
	if now.Reminders < maxReminders {
		due.reminder = later(now.RemindedAt, rules.RemindEvery)
	}
	return due
}

func (t timers) next() (first *timestamppb.Timestamp) {
	for _, at := range []*timestamppb.Timestamp{t.expiry, t.escalation, t.reminder} {
		if at != nil && (first == nil || at.AsTime().Before(first.AsTime())) {
			first = at
		}
	}
	return first
}

func later(from *timestamppb.Timestamp, by *durationpb.Duration) *timestamppb.Timestamp {
	if by == nil {
		return nil
	}
	return timestamppb.New(from.AsTime().Add(by.AsDuration()))
}

func reached(tx *journal.Tx, at *timestamppb.Timestamp) bool {
	return at != nil && !tx.At.AsTime().Before(at.AsTime())
}

func startTimers(request *runtimev1.Parked) {
	rules := request.Rules
	rules.Since = cmp.Or(rules.Since, request.Pending.ParkedAt)
	request.Pending.ExpiresAt = later(rules.Since, rules.ExpiresAfter)
	rules.Due = timersOf(&journal.Pending{Parked: request}).next()
}

// Fire does what is due for an action. A second replica that tries the same finds nothing due.
func Fire(tx *journal.Tx, id string) {
	pending := tx.Pending(id)
	if pending == nil || pending.Resolved != nil {
		return
	}
	switch due := timersOf(pending); {
	case reached(tx, due.expiry):
		expire(tx, pending)
	case reached(tx, due.escalation):
		advance(tx, pending, runtimev1.Advance_ADVANCE_ESCALATED, func(next *runtimev1.Advanced) { next.EscalatedTo = pending.Parked.Rules.EscalateTo })
	case reached(tx, due.reminder):
		advance(tx, pending, runtimev1.Advance_ADVANCE_REMINDED, func(next *runtimev1.Advanced) {
			next.Reminders, next.RemindedAt = next.Reminders+1, tx.At
		})
	}
}

func expire(tx *journal.Tx, pending *journal.Pending) {
	id, cancel := pending.Parked.Pending.Id, pending.Parked.Rules.CancelOnExpiry
	resolution := Ending{Reason: supervisev1.Reason_REASON_EXPIRED}.retirement(tx)
	if !cancel {
		resolution.Outcome, resolution.Decision = supervisev1.Outcome_OUTCOME_ANSWERED, supervisev1.DecisionKind_DECISION_KIND_REJECT
	}
	resolve(tx, id, pending, resolution)
	if cancel && pending.Parked.Asker == "" {
		End(tx, Cancelled("", id+" expired: it was not approved in time"))
	}
}
