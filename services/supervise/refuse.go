package supervise

import (
	"cmp"
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/projector"
)

// refuse returns the error for a decision that failed. One that was forbidden or came too late goes into the journal
// first, so that nobody learns of a refusal that the audit log will lack.
func (s *Service) refuse(ctx context.Context, action *supervisev1.PendingAction, decision *supervisev1.Decision, cause error) error {
	why, caller := fault.From(cause), auth.From(ctx)
	if why.Code != fault.Forbidden && why.Code != fault.AlreadyResolved {
		return cause
	}
	refusal := &runtimev1.DecisionRefused{
		PendingId: action.GetId(), Agent: action.GetAgent(), Session: action.GetSession(), TurnId: action.GetTurnId(),
		By: caller.GetName(), Decision: supervisev1.DecisionKind_DECISION_KIND_REJECT, Cause: string(why.Code), Message: why.Message,
	}
	if decision.GetApprove() != nil {
		refusal.Decision = supervisev1.DecisionKind_DECISION_KIND_APPROVE
	}
	_, err := s.runtime.RecordRefusal(ctx, &runtimev1.RecordRefusalRequest{Tenant: caller.GetTenant(), Refusal: refusal})
	return cmp.Or(projector.FromRuntime(err), cause)
}

// refuseOutright refuses a caller whatever the action's rules say. The attempt is logged if the caller can see the
// action, as a program can its own ask. It is told the same either way.
func (s *Service) refuseOutright(ctx context.Context, request *supervisev1.DecideRequest, refusal error) error {
	switch parked, err := s.request(ctx, request.GetId()); {
	case fault.Is(err, fault.Unavailable):
		return err
	case err != nil || request.GetDecision().GetKind() == nil:
		return refusal
	default:
		return s.refuse(ctx, parked.GetPending(), request.GetDecision(), refusal)
	}
}
