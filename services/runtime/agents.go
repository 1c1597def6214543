package runtime

import (
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/internal/engine"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// ApplyAgent implements RuntimeService.
func (s *Service) ApplyAgent(ctx context.Context, request *runtimev1.ApplyAgentRequest) (*runtimev1.ApplyAgentResponse, error) {
	key, err := agentKey(ctx, request)
	if err != nil {
		return nil, err
	}
	p, err := plan.ParseFor(key.Agent, []byte(request.Plan))
	if err != nil {
		return nil, err
	}
	if err := s.engine.CheckPlan(key.Tenant, p); err != nil {
		return nil, err
	}
	applied := &runtimev1.PlanApplied{PlanJson: string(exactjson.Encode(p)), Portable: p.Portable(), By: callerName(ctx)}
	reply := &runtimev1.ApplyAgentResponse{}
	return reply, s.appendOnce(ctx, key, request, reply, func(tx *journal.Tx) error {
		if err := engine.CheckChange(tx, p); err != nil {
			return err
		}
		// The same plan again is no change, and keeps the session grants that were given under it.
		if tx.Agent == nil || agentOf(key, tx.Agent, tx.Entry(tx.Agent.Plan)).PlanJson != applied.PlanJson {
			tx.Emit(applied)
		}
		reply.Agent = agentOf(key, tx.Agent, tx.Entry(tx.Agent.Plan))
		return nil
	})
}

func agentOf(key journal.Key, state *runtimev1.AgentState, applied *runtimev1.Entry) *runtimev1.Agent {
	agent := &runtimev1.Agent{
		Name: key.Agent, Status: runtimev1.AgentStatus_AGENT_STATUS_STOPPED, AppliedAt: applied.GetAt(),
		PlanJson: journal.First(applied, (*runtimev1.Event).GetPlanApplied).GetPlanJson(),
	}
	if state.Instance != "" {
		agent.Status = runtimev1.AgentStatus_AGENT_STATUS_STARTED
	}
	if !state.Portable {
		agent.Replica = state.Home
	}
	return agent
}

func (s *Service) describeAgent(ctx context.Context, key journal.Key, state *runtimev1.AgentState) (*runtimev1.Agent, error) {
	if state == nil {
		return nil, engine.NoAgent(key)
	}
	applied, err := s.journal.Entry(ctx, state.Plan)
	return agentOf(key, state, applied), err
}

// GetAgent implements RuntimeService.
func (s *Service) GetAgent(ctx context.Context, request *runtimev1.GetAgentRequest) (*runtimev1.GetAgentResponse, error) {
	key, err := agentKey(ctx, request)
	if err != nil {
		return nil, err
	}
	state, err := s.journal.Agent(ctx, key)
	if err != nil {
		return nil, err
	}
	agent, err := s.describeAgent(ctx, key, state)
	return &runtimev1.GetAgentResponse{Agent: agent}, err
}

// ListAgents implements RuntimeService.
func (s *Service) ListAgents(ctx context.Context, request *runtimev1.ListAgentsRequest) (*runtimev1.ListAgentsResponse, error) {
	type listed = journal.Keyed[runtimev1.AgentState]
	caller := auth.From(ctx)
	items, next, err := page(request, func(agent listed) string { return agent.Key.Agent },
		func(after string, most int) ([]listed, error) {
			return s.journal.Agents(ctx, caller.GetTenant(), caller.Sees, after, most)
		}, func(found listed) (*runtimev1.Agent, error) { return s.describeAgent(ctx, found.Key, found.State) })
	return &runtimev1.ListAgentsResponse{Items: items, Next: next}, err
}

// StartAgent implements RuntimeService.
func (s *Service) StartAgent(ctx context.Context, request *runtimev1.StartAgentRequest) (*runtimev1.StartAgentResponse, error) {
	key, err := agentKey(ctx, request)
	if err != nil {
		return nil, err
	}
	reply := &runtimev1.StartAgentResponse{}
	return reply, s.actOnce(ctx, request, reply, func() error {
		if err := s.ensureStarted(ctx, key); err != nil {
			return err
		}
		state, err := s.journal.Agent(ctx, key)
		if err == nil {
			reply.Agent, err = s.describeAgent(ctx, key, state)
		}
		return err
	})
}

// StopAgent implements RuntimeService.
func (s *Service) StopAgent(ctx context.Context, request *runtimev1.StopAgentRequest) (*runtimev1.StopAgentResponse, error) {
	reply := &runtimev1.StopAgentResponse{}
	return reply, s.stopAgent(ctx, runtimev1.RuntimeService_StopAgent_FullMethodName, request, reply, nil)
}

// DeleteAgent implements RuntimeService.
func (s *Service) DeleteAgent(ctx context.Context, request *runtimev1.DeleteAgentRequest) (*runtimev1.DeleteAgentResponse, error) {
	reply := &runtimev1.DeleteAgentResponse{}
	return reply, s.stopAgent(ctx, runtimev1.RuntimeService_DeleteAgent_FullMethodName, request, reply, func(tx *journal.Tx) error {
		if tx.Agent == nil {
			return engine.NoAgent(tx.Key)
		}
		tx.Emit(&runtimev1.AgentDeleted{By: callerName(ctx)})
		return nil
	})
}

type agentRequest interface {
	proto.Message
	GetAgent() string
}

type stopRequest interface {
	agentRequest
	GetForce() bool
}

func (s *Service) stopAgent(ctx context.Context, method string, request stopRequest, reply proto.Message, then journal.Command) error {
	key, err := agentKey(ctx, request)
	if err != nil {
		return err
	}
	by := callerName(ctx)
	once, answered, err := s.replay(ctx, request, reply)
	if answered || err != nil {
		return err
	}
	stop := engine.Stop{Ending: session.Cancelled(by, by+" stopped the agent"), Force: request.GetForce(), Then: then, Once: once}
	_, err = s.engine.StopAgent(ctx, key, stop)
	err = s.orElsewhere(ctx, method, request, reply, err)
	if _, stop.HomeIsDown = errors.AsType[*engine.Elsewhere](err); stop.HomeIsDown && !passedOn(ctx) {
		_, err = s.engine.StopAgent(ctx, key, stop)
	}
	return err
}
