package runtime

import (
	"cmp"
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// CreateAsk implements RuntimeService.
func (s *Service) CreateAsk(ctx context.Context, request *runtimev1.CreateAskRequest) (*runtimev1.CreateAskResponse, error) {
	caller := auth.From(ctx)
	key, err := agentKey(ctx, request)
	if err := cmp.Or(err, checkAsk(request)); err != nil {
		return nil, err
	}
	if request.Origin.GetUser().GetAttested() && !caller.Has(auth.Run) {
		return nil, fault.New(fault.Forbidden, "origin.user.attested: an ask token cannot attest a user; name them in answerers instead")
	}
	approvals, err := s.planApprovals(ctx, key)
	if err != nil {
		return nil, err
	}
	ask, err := newAsk(request, caller.GetName(), approvals)
	if err != nil {
		return nil, err
	}
	key.Session = cmp.Or(request.Session, ask.Pending.TurnId)
	reply := &runtimev1.CreateAskResponse{}
	return reply, s.appendNew(ctx, key, request, reply, func(tx *journal.Tx) error {
		reply.Pending = session.Ask(tx, ask)
		return nil
	})
}

func (s *Service) planApprovals(ctx context.Context, key journal.Key) (plan.Approvals, error) {
	agent, err := s.journal.Agent(ctx, key)
	if agent == nil || err != nil {
		return plan.Approvals{}, err
	}
	p, err := s.engine.Plan(ctx, agent.Plan)
	if err != nil {
		return plan.Approvals{}, err
	}
	return p.Approvals, nil
}

func newAsk(request *runtimev1.CreateAskRequest, asker string, approvals plan.Approvals) (*runtimev1.Parked, error) {
	action := &supervisev1.PendingAction{
		Id: ids.New("p"), TurnId: ids.New("t"), InputId: ids.New("c"),
		Prompt: request.Prompt, SchemaJson: request.SchemaJson, Origin: request.Origin, Editable: true,
	}
	if call := request.Action; call != nil {
		action.Action = &supervisev1.Action{Tool: call.Tool, InputJson: call.InputJson, CallId: action.InputId}
	}
	ask := session.Request(action, asker, approvals, request)
	if err := session.Answerable(ask); err != nil {
		return nil, err
	}
	parts := []string{"ask", asker, request.Prompt, request.Action.GetTool(), request.Action.GetInputJson()}
	for _, who := range ask.Answerers {
		parts = append(parts, who.User, who.Policy, who.ScopeJson)
	}
	ask.Asker, ask.Fingerprint = asker, session.Fingerprint(parts...)
	return ask, nil
}

// onOwnAsk runs a command on the session of an ask that the caller made.
func (s *Service) onOwnAsk(ctx context.Context, id string, request, reply proto.Message, command journal.Command) error {
	if err := limits.RequiredName("id", id); err != nil {
		return err
	}
	caller := auth.From(ctx)
	ask, err := s.journal.Pending(ctx, caller.GetTenant(), id)
	switch {
	case err != nil:
		return err
	case ask == nil || !caller.Sees(ask.Key.Agent) || ask.Parked.Asker != caller.GetName() && !caller.Has(auth.Read):
		return session.NoPending(id)
	case ask.Parked.Asker == "":
		return fault.Field("id", "%s is not an ask: Reins runs it once it is approved", id)
	case ask.Parked.Asker != caller.GetName():
		return fault.New(fault.Forbidden, "only %s, who made the ask, may do this", ask.Parked.Asker)
	}
	return s.appendOnce(ctx, ask.Key, request, reply, command)
}

// ClaimAsk implements RuntimeService.
func (s *Service) ClaimAsk(ctx context.Context, request *runtimev1.ClaimAskRequest) (*runtimev1.ClaimAskResponse, error) {
	reply := &runtimev1.ClaimAskResponse{}
	return reply, s.onOwnAsk(ctx, request.Id, request, reply, func(tx *journal.Tx) (err error) {
		reply.Pending, reply.InputJson, err = session.Claim(tx, request.Id)
		return err
	})
}

// ReportAsk implements RuntimeService.
func (s *Service) ReportAsk(ctx context.Context, request *runtimev1.ReportAskRequest) (*runtimev1.ReportAskResponse, error) {
	result, err := exactjson.Optional("result", request.ResultJson, limits.Result)
	if err := cmp.Or(err, limits.Size("error", request.Error, limits.Note)); err != nil {
		return nil, err
	}
	switch failed := request.Error != ""; {
	case failed && result != "":
		result = fmt.Sprintf(`{"error":%s,"result":%s}`, exactjson.Encode(request.Error), result)
	case failed:
		result = string(exactjson.Error(request.Error))
	}
	reply := &runtimev1.ReportAskResponse{}
	return reply, s.onOwnAsk(ctx, request.Id, request, reply, func(tx *journal.Tx) (err error) {
		reply.Pending, err = session.Report(tx, request.Id, result, request.Error != "")
		return err
	})
}

// WithdrawAsk implements RuntimeService.
func (s *Service) WithdrawAsk(ctx context.Context, request *runtimev1.WithdrawAskRequest) (*runtimev1.WithdrawAskResponse, error) {
	reply := &runtimev1.WithdrawAskResponse{}
	return reply, s.onOwnAsk(ctx, request.Id, request, reply, func(tx *journal.Tx) (err error) {
		reply.Pending, err = session.Withdraw(tx, request.Id, callerName(ctx))
		return err
	})
}
