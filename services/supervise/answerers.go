package supervise

import (
	"context"
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
)

// mayAnswer guards every decision. An escalation widens what the plan says, and never what the request said.
func (s *Service) mayAnswer(ctx context.Context, caller auth.Principal, parked *runtimev1.Parked) error {
	if askedBy(caller, parked) && !caller.Has(auth.Admin) {
		return fault.New(fault.Forbidden, "only an admin may decide an ask of its own")
	}
	action := parked.GetPending()
	err := s.isAmong(ctx, caller, action, parked.GetAnswerers()...)
	if err != nil && action.GetEscalatedTo() != nil && s.isAmong(ctx, caller, action, action.GetEscalatedTo(), parked.GetRules().GetNarrowed()) == nil {
		return nil
	}
	return err
}

func (s *Service) isAmong(_ context.Context, caller auth.Principal, _ *supervisev1.PendingAction, all ...*supervisev1.Answerers) error {
	for _, who := range all {
		switch {
		case who == nil:
		case who.GetUser() != "":
			if who.GetUser() != caller.GetName() {
				return fault.New(fault.Forbidden, "only %q may answer this", who.GetUser())
			}
		case who.GetPolicy() == "" || !slices.Contains(caller.GetGroups(), who.GetPolicy()):
			return fault.New(fault.Forbidden, "only a member of the group %q may answer this", who.GetPolicy())
		}
	}
	return nil
}
