package supervise

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/internal/safetext"
)

// mayAnswer guards every decision. Whoever edits an action must be allowed it both as it is and as edited.
func (s *Service) mayAnswer(ctx context.Context, caller auth.Principal, parked *runtimev1.Parked, approval *supervisev1.Approve) error {
	if askedBy(caller, parked) && !caller.Has(auth.Admin) {
		return fault.New(fault.Forbidden, "only an admin may decide an ask of its own")
	}
	action, edit := parked.GetPending(), approval.GetInputJson()
	if approval != nil && slices.Contains(action.GetExcluded(), caller.GetName()) {
		return fault.New(fault.Forbidden, "%q made this request, and so may not approve it", caller.GetName())
	}
	// The next request would be theirs to answer only after it too had waited.
	if approval.GetForSession() && action.GetEscalatedTo() != nil && s.isAmong(ctx, caller, action, parked.GetAnswerers()...) != nil {
		return fault.New(fault.Forbidden, "forSession: an escalation does not let %q approve later requests", caller.GetName())
	}
	if err := s.isAnswerer(ctx, caller, parked, action); err != nil || edit == "" || len(s.policies) == 0 || question.Is(action) {
		return err
	}
	edited := proto.CloneOf(action)
	edited.Action.InputJson = edit
	if err := s.isAnswerer(ctx, caller, parked, edited); err != nil {
		return fault.New(fault.Forbidden, "with this edit, %s", fault.From(err).Message)
	}
	return nil
}

// isAnswerer lets an escalation widen what the plan says, and never what the request said.
func (s *Service) isAnswerer(ctx context.Context, caller auth.Principal, parked *runtimev1.Parked, action *supervisev1.PendingAction) error {
	err := s.isAmong(ctx, caller, action, parked.GetAnswerers()...)
	if err != nil && action.GetEscalatedTo() != nil && s.isAmong(ctx, caller, action, action.GetEscalatedTo(), parked.GetRules().GetNarrowed()) == nil {
		return nil
	}
	return err
}

func (s *Service) isAmong(ctx context.Context, caller auth.Principal, action *supervisev1.PendingAction, all ...*supervisev1.Answerers) error {
	for _, who := range all {
		name := who.GetPolicy()
		switch named, isNamed := s.policies[policyKey{caller.GetTenant(), name}]; {
		case who == nil:
		case who.GetUser() != "":
			if who.GetUser() != caller.GetName() {
				return fault.New(fault.Forbidden, "only %q may answer this", who.GetUser())
			}
		case isNamed:
			if allowed, err := named.allows(ctx, caller, who.GetScopeJson(), action); err != nil {
				return fault.New(fault.Forbidden, "the policy %q failed, and so allows no one: %s", name, safetext.Cut(err.Error(), 200))
			} else if !allowed {
				return fault.New(fault.Forbidden, "the policy %q does not let %q answer this", name, caller.GetName())
			}
		case name == "" || !slices.Contains(caller.GetGroups(), name):
			return fault.New(fault.Forbidden, "only a member of the group %q may answer this", name)
		}
	}
	return nil
}
