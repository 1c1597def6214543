package engine

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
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
	p := &plan.Plan{}
	if err := json.Unmarshal([]byte(journal.First(entry, (*runtimev1.Event).GetPlanApplied).GetPlanJson()), p); err != nil {
		return nil, err
	}
	e.plans.Add(position, p)
	return p, nil
}

// CheckPlan refuses a plan that uses what is not open to its tenant. It is asked again whenever a sandbox opens,
// since the server's config and the links in a path can change.
func (e *Engine) CheckPlan(tenant string, p *plan.Plan) error {
	if err := p.CheckOperator(e.Hidden); err != nil || tenant == auth.DefaultTenant {
		return err
	}
	return p.CheckTenant(e.Tenants[tenant])
}

// NoAgent is the error for an agent with no plan.
func NoAgent(key journal.Key) error {
	return fault.New(fault.NotFound, "there is no agent %q; make it with: reins agent apply -f PLAN", key.Agent)
}

// StartAgent makes an agent's folder on this replica, unless the agent is started. A plan that cannot run here
// is refused with the reason.
func (e *Engine) StartAgent(ctx context.Context, key journal.Key, by string) (*runtimev1.AgentState, error) {
	e.instances.folders.Lock()
	defer e.instances.folders.Unlock()
	agent, err := e.Journal.Agent(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case agent == nil:
		return nil, NoAgent(key)
	case agent.Instance != "":
		return agent, nil
	}
	id := ids.New("i")
	if err = e.tryInstance(ctx, key, id, agent.Plan); err != nil {
		e.removeFolder(id)
		return nil, err
	}
	_, err = e.Journal.Append(ctx, key.OfAgent(), func(tx *journal.Tx) error {
		if tx.Agent != nil && tx.Agent.Instance == "" {
			tx.Emit(&runtimev1.AgentStarted{Instance: id, Home: e.Replica, By: by})
		}
		agent = tx.Agent
		return nil
	})
	if err != nil {
		return nil, err // The start may have been recorded, so the folder stays.
	}
	if agent.GetInstance() != id {
		e.removeFolder(id)
	}
	if agent == nil {
		return nil, NoAgent(key)
	}
	return agent, nil
}

func (e *Engine) tryInstance(ctx context.Context, key journal.Key, id string, planAt int64) error {
	p, err := e.Plan(ctx, planAt)
	if err != nil {
		return err
	}
	if p.Harness.Kind == plan.External {
		return fault.Field("agent", "%q is external: it runs its own turns and posts asks", key.Agent)
	}
	trial, err := e.openInstance(key.Tenant, id, p)
	if err != nil {
		return err
	}
	for _, dir := range []string{e.folder(id), e.folders(), filepath.Dir(e.folders()), e.Dir.Path()} {
		datadir.SyncDir(dir)
	}
	return trial.close()
}

// StopAgent ends an agent's turns and removes what Reins made for it. then adds to the entry that records the stop,
// and once commits with it.
func (e *Engine) StopAgent(ctx context.Context, key journal.Key, once *journal.Once, ending session.Ending, then journal.Command) (ended uint32, err error) {
	// Turns end first, so that none is failed by finding its sandbox closed.
	if ended, err = e.endTurns(ctx, key, ending, func(*runtimev1.TurnState) bool { return true }); err != nil {
		return ended, err
	}
	var instance string
	_, err = e.Journal.AppendOnce(ctx, key, once, func(tx *journal.Tx) error {
		if instance = tx.Agent.GetInstance(); instance != "" {
			tx.Emit(&runtimev1.AgentStopped{Instance: instance, By: ending.By})
		}
		return then(tx)
	})
	if err != nil || instance == "" {
		return ended, err
	}
	// A retry finds the stop recorded, so the rest must not depend on the caller staying.
	late, err := e.endTurns(context.WithoutCancel(ctx), key, ending, func(turn *runtimev1.TurnState) bool { return turn.GetInstance() == instance })
	e.removeInstance(instance)
	return ended + late, err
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
		if agent.State.Home != id {
			continue
		}
		known = true
		var failed uint32
		if agent.State.Portable {
			failed, err = e.endTurns(ctx, agent.Key, ending, func(turn *runtimev1.TurnState) bool { return turn.GetHome() == id })
		} else {
			failed, err = e.StopAgent(ctx, agent.Key, nil, ending, func(*journal.Tx) error { return nil })
			lost.StoppedAgents++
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
