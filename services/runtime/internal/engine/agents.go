package engine

import (
	"context"
	"encoding/json/v2"
	"errors"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// Plan returns the plan that was applied at a position.
func (e *Engine) Plan(ctx context.Context, position int64) (*plan.Plan, error) {
	if p, ok := e.plans.Get(position); ok {
		return p, nil
	}
	entry, err := e.Journal.Entry(ctx, position)
	if err != nil {
		return nil, err
	}
	p, err := planIn(entry)
	if err == nil {
		e.plans.Add(position, p)
	}
	return p, err
}

func planIn(entry *runtimev1.Entry) (*plan.Plan, error) {
	p := &plan.Plan{}
	return p, json.Unmarshal([]byte(journal.First(entry, (*runtimev1.Event).GetPlanApplied).GetPlanJson()), p)
}

func (e *Engine) agentAndPlan(ctx context.Context, key journal.Key) (*runtimev1.AgentState, *plan.Plan, error) {
	agent, err := e.Journal.Agent(ctx, key)
	if err != nil {
		return nil, nil, err
	} else if agent == nil {
		return nil, nil, NoAgent(key)
	}
	p, err := e.Plan(ctx, agent.Plan)
	return agent, p, err
}

// CheckChange refuses a new plan that a started agent's sandbox and workspace would not fit.
func CheckChange(tx *journal.Tx, next *plan.Plan) error {
	if tx.Agent.GetInstance() == "" {
		return nil
	}
	current, err := planIn(tx.Entry(tx.Agent.Plan))
	if err == nil && !current.SamePlace(next) {
		return fault.Field("plan", "it changes the sandbox or the workspace that the agent was started with; first: reins agent stop %s", tx.Key.Agent)
	}
	return err
}

// CheckPlan refuses a plan that uses what is not open to its tenant. It is asked again whenever a sandbox opens,
// since the server's config and the links in a path can change.
func (e *Engine) CheckPlan(tenant string, p *plan.Plan) error {
	err := p.CheckOperator(e.Hidden)
	if err == nil && tenant != auth.DefaultTenant {
		err = p.CheckTenant(e.Tenants[tenant])
	}
	if err != nil {
		return err
	}
	return e.site(tenant, "", p).Check()
}

// NoAgent is the error for an agent with no plan.
func NoAgent(key journal.Key) error {
	return fault.New(fault.NotFound, "there is no agent %q; make it with: reins agent apply -f PLAN", key.Agent)
}

func (e *Engine) endTurns(ctx context.Context, agent journal.Key, ending session.Ending, affected func(*runtimev1.TurnState) bool) (ended uint32, err error) {
	busy, err := e.Journal.BusySessions(ctx, agent)
	if err != nil {
		return 0, err
	}
	// Commands run one at a time, inside the writer, so they can share the count.
	err = e.Journal.AppendEach(ctx, busy, func(tx *journal.Tx) error {
		if affected(tx.Session.Turn) {
			ended += session.EndAll(tx, ending)
		}
		return nil
	})
	return ended, err
}

// ForgetReplica gives up on a dead replica: the agents whose files it held are stopped, and their turns failed.
func (e *Engine) ForgetReplica(ctx context.Context, id, by string, lost *runtimev1.ForgetReplicaResponse) error {
	leases, err := e.Journal.Leases(ctx)
	agents, listErr := e.Journal.AllAgents(ctx)
	if err := errors.Join(err, listErr); err != nil {
		return err
	}
	known := false
	for _, lease := range leases {
		if lease.Replica == id && lease.Alive {
			return fault.Field("id", "replica %s is alive; stop it first", id)
		}
		known = known || lease.Replica == id
	}
	ending := session.Failed("replica " + id + ", which held the agent's files, is gone for good")
	ending.By = by
	for _, agent := range agents {
		var failed uint32
		switch state := agent.State; {
		case state.Home == id && state.Portable:
			failed, err = e.endTurns(ctx, agent.Key, ending, func(turn *runtimev1.TurnState) bool { return turn.GetHome() == id })
		case state.Home == id:
			failed, err = e.stopLost(ctx, agent, ending)
			lost.StoppedAgents++
		case state.KeptOn != id:
			continue
		}
		known = true
		if agent.State.KeptOn == id && err == nil {
			_, err = e.Journal.Append(ctx, agent.Key, func(tx *journal.Tx) error {
				if tx.Agent.GetKeptOn() == id {
					tx.Emit(&runtimev1.KeptFilesLost{Replica: id})
				}
				return nil
			})
		}
		if lost.FailedTurns += failed; err != nil {
			return err
		}
	}
	if !known {
		return fault.New(fault.NotFound, "there is no replica %q", id)
	}
	return e.Journal.Forget(ctx, id)
}

// stopLost stops an agent in place of its replica, which will never delete its remote sandbox.
func (e *Engine) stopLost(ctx context.Context, agent journal.Keyed[runtimev1.AgentState], ending session.Ending) (uint32, error) {
	p, err := e.Plan(ctx, agent.State.Plan)
	if err != nil {
		return 0, err
	}
	s := e.site(agent.Key.Tenant, agent.State.Instance, p)
	if err := s.Adopt(); err != nil {
		return 0, err
	}
	return e.StopAgent(ctx, agent.Key, Stop{Ending: ending, Force: true, HomeIsDown: true})
}
