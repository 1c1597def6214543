package engine

import (
	"context"
	"errors"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// starting is a start that any number of callers wait for. It goes on if they leave, since a clone may take longer
// than a call is allowed to.
type starting struct {
	cancel context.CancelCauseFunc
	done   chan struct{}
	agent  *runtimev1.AgentState
	err    error
}

// StartAgent makes an agent's sandbox and workspace on this replica, unless the agent is started. A plan that cannot
// run here is refused with the reason.
func (e *Engine) StartAgent(ctx context.Context, key journal.Key, by string) (*runtimev1.AgentState, error) {
	start := e.joinStart(key.OfAgent(), by)
	if start == nil {
		return nil, journal.ErrStopping
	}
	select {
	case <-start.done:
		return start.agent, start.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (e *Engine) joinStart(key journal.Key, by string) *starting {
	all := &e.lifecycles
	all.mu.Lock()
	defer all.mu.Unlock()
	if start := all.starting[key]; start != nil {
		return start
	}
	ctx, cancel := context.WithCancelCause(e.draining)
	start := &starting{cancel: cancel, done: make(chan struct{})}
	if !e.choreLocked(func() {
		defer cancel(nil)
		if start.agent, start.err = e.start(ctx, key, by); start.err != nil && ctx.Err() != nil {
			start.err = context.Cause(ctx)
		}
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.starting, key)
		close(start.done)
	}) {
		cancel(nil)
		return nil
	}
	all.starting[key] = start
	return start
}

func (e *Engine) abandonStart(key journal.Key, by string) {
	e.lifecycles.mu.Lock()
	defer e.lifecycles.mu.Unlock()
	if start := e.lifecycles.starting[key]; start != nil {
		start.cancel(fault.Field("agent", "%s stopped it while it was starting", by))
	}
}

func (e *Engine) start(ctx context.Context, key journal.Key, by string) (*runtimev1.AgentState, error) {
	unlock, err := e.lifecycles.agents.lock(ctx, key)
	if err != nil {
		return nil, err
	}
	defer unlock()
	agent, p, err := e.agentAndPlan(ctx, key)
	if err != nil || agent.Instance != "" {
		return agent, err
	}
	if p.Harness.Kind == plan.External {
		return nil, fault.Field("agent", "%q is external: it runs its own turns and posts asks", key.Agent)
	}
	if err := e.CheckPlan(key.Tenant, p); err != nil {
		return nil, err
	}
	s := e.site(key.Tenant, ids.New("i"), p)
	if agent.KeptOn != "" && agent.KeptOn != e.Replica && s.Keeps() {
		return nil, &Elsewhere{agent.KeptOn}
	}
	hooks := &hooks{Engine: e, key: key, site: s, by: by}
	if agent, err = e.begin(ctx, hooks); err != nil || agent.Instance != s.ID {
		return agent, err
	}
	if len(p.Hooks.AfterStart) > 0 {
		err = e.inSandbox(ctx, key, agent, func(box sandbox.Sandbox) error { return hooks.run(ctx, plan.AfterStart, box, nil) })
		if err != nil {
			e.Log.Warn("the afterStart hooks did not all succeed", "agent", key.Agent, "error", err)
		}
	}
	e.keepWatching(ctx, key, s)
	return agent, nil
}

// begin makes a site and records the start, or else leaves nothing ephemeral behind.
func (e *Engine) begin(ctx context.Context, hooks *hooks) (agent *runtimev1.AgentState, err error) {
	s := hooks.site
	unlock, _ := e.lifecycles.folders.try(s.ID) // The id is new.
	defer unlock()
	if err := e.makeSite(ctx, hooks); err != nil {
		e.removeSite(s.ID)
		return nil, err
	}
	_, err = e.Journal.Append(ctx, hooks.key, func(tx *journal.Tx) error {
		if agent = tx.Agent; agent == nil {
			return NoAgent(tx.Key)
		} else if agent.Instance != "" {
			return nil
		}
		if current, err := planIn(tx.Entry(agent.Plan)); err != nil || !current.SamePlace(s.Plan) {
			return fault.New(fault.Unavailable, "the agent's plan changed while it was starting; try again")
		}
		tx.Emit(&runtimev1.AgentStarted{Instance: s.ID, Home: e.Replica, By: hooks.by, Keeps: s.Keeps()})
		agent = tx.Agent
		return nil
	})
	if agent.GetInstance() != s.ID {
		e.removeSite(s.ID)
	} else if err != nil {
		e.lifecycles.untidy.Store(true) // The start may have been recorded, so the site stays for now.
	}
	return agent, err
}

// makeSite does all that comes before a start is recorded. If that fails, the afterStart hooks hear why.
func (e *Engine) makeSite(ctx context.Context, hooks *hooks) (err error) {
	s := hooks.site
	var box sandbox.Sandbox
	defer func() {
		if err != nil && ctx.Err() == nil {
			_ = hooks.run(ctx, plan.AfterStart, box, err) // Each failure is reported as a notice.
		}
		if box != nil {
			e.tellNotices(hooks.key, box)
			err = errors.Join(err, box.Close())
		}
	}()
	if err := s.Make(ctx); err != nil {
		return err
	}
	if box, err = e.openSandbox(ctx, s); err != nil {
		return err
	}
	if err := hooks.run(ctx, plan.BeforeStart, box, nil); err != nil {
		return err
	}
	trial, err := e.openHarness(s, box)
	if err != nil {
		return err
	}
	return trial.Close()
}
