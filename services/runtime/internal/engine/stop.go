package engine

import (
	"context"
	"errors"
	"os"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	removeTimeout = 2 * time.Minute
	tidyEvery     = 10 * time.Second
)

// Stop says how to stop an agent.
type Stop struct {
	Ending session.Ending
	// Force goes on past a failing beforeStop hook, and past hooks that cannot be run.
	Force bool
	// HomeIsDown says that the replica which holds the agent's files could not be asked.
	HomeIsDown bool
	// Then adds to the entry that records the stop, and Once commits with it. Both are optional.
	Then journal.Command
	Once *journal.Once
}

// StopAgent ends an agent's turns and removes what is ephemeral of it. It goes on if the caller leaves.
func (e *Engine) StopAgent(ctx context.Context, key journal.Key, stop Stop) (uint32, error) {
	e.abandonStart(key, stop.Ending.By)
	var ended uint32 // The chore has it until it is done, which may be after this returns.
	done := make(chan error, 1)
	if !e.chore(func() { done <- e.stop(e.working, key, stop, &ended) }) {
		return 0, journal.ErrStopping
	}
	select {
	case err := <-done:
		return ended, err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (e *Engine) stop(ctx context.Context, key journal.Key, stop Stop, ended *uint32) error {
	unlock, err := e.lifecycles.agents.lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	hooks, err := e.beforeStop(ctx, key, stop)
	if err != nil {
		return err
	}
	// Turns end first, so that none is failed by finding its sandbox closed.
	if *ended, err = e.endTurns(ctx, key, stop.Ending, func(*runtimev1.TurnState) bool { return true }); err != nil {
		return err
	}
	var instance string
	defer func() { e.removeInstance(instance) }()
	if hooks != nil { // The afterStop hooks need the sandbox, which a recorded stop would have removed at once.
		unlock, err := e.lifecycles.folders.lock(ctx, hooks.site.ID)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if instance, err = e.recordStop(ctx, key, stop); err != nil || instance == "" {
		return err
	}
	late, err := e.endTurns(ctx, key, stop.Ending, func(turn *runtimev1.TurnState) bool { return turn.GetInstance() == instance })
	*ended += late
	if hooks != nil && hooks.site.ID == instance {
		e.afterStop(ctx, hooks)
	}
	return err
}

// beforeStop runs the hooks that may refuse a stop. It returns the agent's hooks, if more are to run here.
func (e *Engine) beforeStop(ctx context.Context, key journal.Key, stop Stop) (*hooks, error) {
	agent, p, err := e.agentAndPlan(ctx, key)
	switch {
	case fault.Is(err, fault.NotFound):
		return nil, nil
	case err != nil || agent.Instance == "" || p.Plain() && !p.Hooks.AtStop():
		return nil, err
	case agent.Home != e.Replica && !stop.HomeIsDown:
		return nil, &Elsewhere{agent.Home}
	case agent.Home != e.Replica && p.Hooks.AtStop() && !stop.Force:
		return nil, fault.New(fault.Unavailable, "replica %s must run the agent's stop hooks and is out of reach; force stops it without them", agent.Home)
	case agent.Home != e.Replica || !p.Hooks.AtStop():
		return nil, nil
	}
	hooks := &hooks{Engine: e, key: key, site: e.site(key.Tenant, agent.Instance, p), by: stop.Ending.By}
	if len(p.Hooks.BeforeStop) == 0 {
		return hooks, nil
	}
	err = e.inSandbox(ctx, key, agent, func(box sandbox.Sandbox) error {
		err := hooks.run(ctx, plan.BeforeStop, box, nil)
		if err != nil && !stop.Force {
			_ = hooks.run(ctx, plan.AfterStop, box, err) // Each failure is reported as a notice.
		}
		return err
	})
	if err != nil && !stop.Force {
		return nil, fault.New(fault.From(err).Code, "%s; the agent is still started, and force stops it anyway", explain(err))
	}
	return hooks, nil
}

func (e *Engine) recordStop(ctx context.Context, key journal.Key, stop Stop) (instance string, err error) {
	_, err = e.Journal.AppendOnce(ctx, key, stop.Once, func(tx *journal.Tx) error {
		if instance = tx.Agent.GetInstance(); instance != "" {
			tx.Emit(&runtimev1.AgentStopped{Instance: instance, By: stop.Ending.By})
		}
		if stop.Then == nil {
			return nil
		}
		return stop.Then(tx)
	})
	if err != nil {
		e.lifecycles.untidy.Store(true) // The stop may have been recorded.
		return "", err
	}
	return instance, nil
}

// afterStop runs its hooks once the harness is gone, and before the sandbox is.
func (e *Engine) afterStop(ctx context.Context, hooks *hooks) {
	if len(hooks.site.Plan.Hooks.AfterStop) == 0 {
		return
	}
	e.closeInstances(hooks.site.ID)
	box, err := e.openSandbox(ctx, hooks.site)
	if err == nil {
		defer box.Close()
		defer e.tellNotices(hooks.key, box)
	}
	if err := errors.Join(err, hooks.run(ctx, plan.AfterStop, box, nil)); err != nil {
		e.Log.Warn("the afterStop hooks did not all succeed", "agent", hooks.key.Agent, "error", err)
	}
}

// removeInstance ends a stopped agent's processes and watches, and removes what was ephemeral.
func (e *Engine) removeInstance(id string) {
	if id == "" {
		return
	}
	if unlock, err := e.lifecycles.folders.lock(e.working, id); err == nil {
		defer unlock()
		e.removeSite(id)
	}
}

// removeSite is removeInstance for the holder of the instance's lock.
func (e *Engine) removeSite(id string) {
	e.closeInstances(id)
	ctx, cancel := context.WithTimeout(e.working, removeTimeout)
	defer cancel()
	if err := e.host().Remove(ctx, id); err != nil {
		e.lifecycles.untidy.Store(true)
		e.Log.Warn("a stopped agent's sandbox or workspace was not removed, and will be tried again", "instance", id, "error", err)
	}
}

func (e *Engine) closeInstances(id string) {
	e.stopWatching(id)
	e.instances.closeWhere(func(key instanceKey, _ *instance) bool { return key.id == id })
}

// tidy picks up where the last process left off, and then retries what could not be removed.
func (e *Engine) tidy(ctx context.Context) {
	_ = e.retry(ctx, func() error { return e.resumeWatches(ctx) })
	for e.lifecycles.untidy.Store(true); ctx.Err() == nil; _ = pause.For(ctx, tidyEvery) {
		if e.lifecycles.untidy.Swap(false) && e.removeOrphans(ctx) != nil {
			e.lifecycles.untidy.Store(true)
		}
	}
}

// removeOrphans removes the sites of agents that were stopped, or never quite started.
func (e *Engine) removeOrphans(ctx context.Context) error {
	folders, _ := os.ReadDir(e.host().Starts)
	// A folder that no one holds now has had its start recorded before the look at the agents, or never will.
	orphans := map[string]bool{}
	for _, folder := range folders {
		if unlock, _ := e.lifecycles.folders.try(folder.Name()); unlock != nil {
			orphans[folder.Name()] = true
			unlock()
		} else {
			e.lifecycles.untidy.Store(true)
		}
	}
	// An empty append waits for a start that its caller gave up on while the writer still had it.
	_, flushErr := e.Journal.Append(ctx, journal.Key{}, func(*journal.Tx) error { return nil })
	agents, err := e.Journal.AllAgents(ctx)
	if err := errors.Join(flushErr, err); err != nil {
		return err
	}
	for _, agent := range agents {
		delete(orphans, agent.State.Instance)
	}
	for id := range orphans {
		e.chore(func() { e.removeInstance(id) })
	}
	return nil
}
