package session

import (
	"fmt"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// resolve ends an action that is still pending. The action itself need be at hand only if it is an ask.
func resolve(tx *journal.Tx, id string, pending *journal.Pending, resolution *supervisev1.Resolution) *runtimev1.Resolved {
	step := journal.StepOfPending(tx.Session.Turn, id)
	if step == nil {
		return resolveAsk(tx, pending.Parked, resolution)
	}
	resolved := &runtimev1.Resolved{PendingId: id, TurnId: tx.Session.Turn.Id, StepId: step.Id, Resolution: resolution, Queued: tx.Session.Queued}
	if resolution.GetForSession() {
		resolved.Grant = step.Fingerprint
	}
	tx.Emit(resolved)
	if resolution.Decision == supervisev1.DecisionKind_DECISION_KIND_REJECT {
		countRejection(tx, step.Fingerprint)
	}
	return resolved
}

func resolutionOf(decision *supervisev1.Decision) *supervisev1.Resolution {
	resolution := &supervisev1.Resolution{
		Outcome: supervisev1.Outcome_OUTCOME_ANSWERED, Decision: supervisev1.DecisionKind_DECISION_KIND_REJECT, Note: decision.GetReject().GetNote(),
	}
	if approve := decision.GetApprove(); approve != nil {
		resolution.Decision, resolution.InputJson = supervisev1.DecisionKind_DECISION_KIND_APPROVE, approve.InputJson
		if approve.ForSession {
			resolution.ForSession = new(true)
		}
	}
	return resolution
}

func stillPending(tx *journal.Tx, id string) (*journal.Pending, error) {
	pending := tx.Pending(id)
	switch {
	case pending == nil || pending.Key != tx.Key:
		return nil, NoPending(id)
	case pending.Resolved != nil:
		return nil, conflict(pending, "%s was already %s", id, describe(pending.Resolved.Resolution))
	}
	return pending, nil
}

// NoPending is the error for an action that is unknown, or that the caller may not know of.
func NoPending(id string) error {
	return fault.New(fault.NotFound, "there is no pending action %q", id)
}

func conflict(pending *journal.Pending, format string, args ...any) error {
	return &fault.Error{Code: fault.AlreadyResolved, Message: fmt.Sprintf(format, args...), Resolution: pending.Resolved.Resolution}
}

func describe(resolution *supervisev1.Resolution) string {
	if resolution.Reason == supervisev1.Reason_REASON_EXPIRED && resolution.Outcome == supervisev1.Outcome_OUTCOME_ANSWERED {
		return "rejected (expired)"
	}
	if resolution.SupersededBy != "" {
		return "retired (superseded): " + resolution.By + " edited it, and the edit is " + resolution.SupersededBy
	}
	switch resolution.Decision {
	case supervisev1.DecisionKind_DECISION_KIND_APPROVE:
		return "approved by " + resolution.By
	case supervisev1.DecisionKind_DECISION_KIND_REJECT:
		return "rejected by " + resolution.By
	}
	return "retired (" + strings.ToLower(strings.TrimPrefix(resolution.Reason.String(), "REASON_")) + ")"
}
