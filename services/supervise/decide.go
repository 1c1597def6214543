package supervise

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/projector"
	"github.com/reins-dev/reins/internal/question"
)

// Decide implements the RPC. It never judges whether the action is still pending: only the runtime can settle a
// race, or tell a retry from a second decision.
func (s *Service) Decide(ctx context.Context, request *supervisev1.DecideRequest) (*supervisev1.DecideResponse, error) {
	caller, key := auth.From(ctx), auth.IdempotencyKey(ctx)
	if !caller.Has(auth.Decide) {
		return nil, s.refuseOutright(ctx, request, fault.New(fault.Forbidden, "this needs a token with the %s scope", auth.Decide))
	}
	decision, err := wellFormed(request.GetDecision())
	if err := cmp.Or(err, limits.OptionalName("Idempotency-Key", key)); err != nil {
		return nil, err
	}
	parked, err := s.request(ctx, request.GetId())
	if err != nil {
		return nil, err
	}
	if err := s.mayAnswer(ctx, caller, parked, decision.GetApprove()); err != nil {
		return nil, s.refuse(ctx, parked.GetPending(), decision, err)
	}
	action := proto.CloneOf(parked.GetPending())
	if approval := decision.GetApprove(); approval != nil {
		if err := fits(approval, action); err != nil {
			return nil, err
		}
	}
	reply, err := s.runtime.Resolve(ctx, &runtimev1.ResolveRequest{
		Tenant: caller.GetTenant(), Agent: action.GetAgent(), Session: action.GetSession(), Id: action.GetId(),
		Decision: decision, By: caller.GetName(), IdempotencyKey: key,
	})
	if err != nil {
		return nil, s.refuse(ctx, action, decision, projector.FromRuntime(err))
	}
	wasPending := action.GetResolution() == nil
	update(action, reply.GetResolution(), reply.GetQueued())
	action.Votes = reply.GetVotes()
	if wasPending && action.GetResolution() != nil {
		s.decisionTime.Record(ctx, action.GetResolution().GetAt().AsTime().Sub(action.GetParkedAt().AsTime()).Seconds())
	}
	return &supervisev1.DecideResponse{Pending: action}, nil
}

// wellFormed checks a decision by itself, and returns it with its input compacted.
func wellFormed(decision *supervisev1.Decision) (*supervisev1.Decision, error) {
	approval, rejection := decision.GetApprove(), decision.GetReject()
	// A field that this server ignored might have been an edit.
	for _, part := range []proto.Message{decision, approval, rejection} {
		if len(part.ProtoReflect().GetUnknown()) > 0 {
			return nil, fault.Field("decision", "has a field that this server does not know")
		}
	}
	switch {
	case rejection != nil:
		return decision, limits.Size("note", rejection.GetNote(), limits.Note)
	case approval == nil:
		return nil, fault.Field("kind", "must be approve or reject")
	case approval.GetInputJson() == "":
		return decision, nil
	case approval.GetForSession():
		return nil, fault.Field("forSession", "cannot go with an input, since it allows the request as it was made")
	}
	input, err := exactjson.Compact("input", approval.GetInputJson(), limits.Input)
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: input}}}, err
}

// fits checks an approval against the request that it answers.
func fits(approval *supervisev1.Approve, action *supervisev1.PendingAction) error {
	input := approval.GetInputJson()
	switch {
	case question.Is(action) && approval.GetForSession():
		return fault.Field("forSession", "cannot go with a question")
	case action.GetQuorum() > 1 && approval.GetForSession():
		return fault.Field("forSession", "cannot go with a quorum: each request needs its own votes")
	case input != "" && !action.GetEditable():
		return fault.Field("input", "this action cannot be edited: approve it as it is, or reject it with a note")
	case action.GetSchemaJson() == "" || input == "" && (!question.Is(action) || question.Proposed(action)):
		return nil
	}
	schema, err := exactjson.CompileSchema("schema", action.GetSchemaJson())
	if err != nil {
		return err
	}
	if input != "" {
		return schema.Validate("input", input)
	}
	// A bare approval answers true.
	if schema.Validate("input", "true") != nil {
		return fault.Field("input", "is required: this question needs an answer that matches its schema")
	}
	return nil
}
