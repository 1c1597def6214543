package engine

import (
	"cmp"
	"context"
	"errors"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// startedHere returns an agent whose files this replica can reach.
func (e *Engine) startedHere(ctx context.Context, key journal.Key) (*runtimev1.AgentState, error) {
	agent, err := e.Journal.Agent(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case agent == nil:
		return nil, NoAgent(key)
	case agent.Instance == "":
		return nil, fault.Field("agent", "%q is stopped, and so has no sandbox; start it with: reins agent start %[1]s", key.Agent)
	case agent.Home != e.Replica:
		return nil, &Elsewhere{agent.Home}
	}
	return agent, nil
}

// InSandbox calls use with a started agent's sandbox, or fails with Elsewhere.
func (e *Engine) InSandbox(ctx context.Context, key journal.Key, use func(sandbox.Sandbox) error) error {
	agent, err := e.startedHere(ctx, key)
	if err != nil {
		return err
	}
	return e.inSandbox(ctx, key, agent, use)
}

func (e *Engine) inSandbox(ctx context.Context, key journal.Key, agent *runtimev1.AgentState, use func(sandbox.Sandbox) error) error {
	i, err := e.acquire(ctx, key, &runtimev1.TurnState{Instance: agent.Instance, Plan: agent.Plan, Home: agent.Home})
	if err != nil {
		return err
	}
	defer e.instances.release(i)
	defer e.tellNotices(key, i.sandbox)
	return use(i.sandbox)
}

// Alone is InSandbox with no turn, other call or process in the sandbox meanwhile. attached says that the files are
// not Reins's own.
func (e *Engine) Alone(ctx context.Context, key journal.Key, use func(box sandbox.Sandbox, attached bool) error) error {
	unlock, err := e.lifecycles.agents.lock(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	agent, err := e.startedHere(ctx, key)
	if err != nil {
		return err
	}
	p, err := e.Plan(ctx, agent.Plan)
	if err != nil {
		return err
	}
	s := e.site(key.Tenant, agent.Instance, p)
	defer e.keepWatching(ctx, key, s)
	unlockFolder, err := e.lifecycles.folders.lock(ctx, s.ID)
	if err != nil {
		return err
	}
	defer unlockFolder()
	// With none open, a turn that begins from here on waits for the lock.
	inUse := false
	e.instances.closeWhere(func(other instanceKey, i *instance) bool {
		inUse = inUse || other.id == s.ID && i.users > 0
		return other.id == s.ID && i.users == 0
	})
	busy, err := e.Journal.BusySessions(ctx, key)
	if err != nil {
		return err
	} else if inUse || len(busy) > 0 {
		return fault.Field("agent", "%q has a turn or a command under way, which must end or be cancelled first", key.Agent)
	}
	e.stopWatching(s.ID)
	box, err := e.openSandbox(ctx, s)
	if err != nil {
		return err
	}
	defer box.Close()
	defer e.tellNotices(key, box)
	return use(box, s.Attached())
}

// Act is something that a caller or a hook does in a sandbox.
type Act struct {
	Operation, By string
	Input         any
	// Once keeps a retry from beginning the act again.
	Once *journal.Once
}

// Audited does an act only once its beginning is durable, and then records its outcome.
func (e *Engine) Audited(ctx context.Context, key journal.Key, act Act, do func() (outcome string, err error)) error {
	id, begun := ids.New("u"), false
	_, err := e.Journal.AppendOnce(ctx, key, act.Once, func(tx *journal.Tx) error {
		tx.Emit(&runtimev1.SandboxUse{Id: id, Operation: act.Operation, By: act.By, InputJson: string(exactjson.Encode(act.Input))})
		begun = true
		return nil
	})
	if err != nil {
		return err
	} else if !begun {
		return fault.Field("Idempotency-Key", "a call with this key has begun and has not succeeded; the audit log has what is known, and a new key tries again")
	}
	outcome, err := do()
	if err != nil {
		outcome = "failed: " + explain(err)
	}
	e.record(key, func(tx *journal.Tx) error {
		tx.Emit(&runtimev1.SandboxUse{Id: id, Operation: act.Operation, By: act.By, Outcome: session.CleanPrompt(cmp.Or(outcome, "done"))})
		return nil
	})
	return err
}

// record appends what has happened whether or not its caller is still there.
func (e *Engine) record(key journal.Key, command journal.Command) {
	err := e.retry(e.working, func() error {
		_, err := e.Journal.Append(e.working, key, command)
		return err
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		e.Log.Error("what happened in a sandbox was not recorded", "agent", key.Agent, "error", err)
	}
}

// Elsewhere is the error of a call that only another replica can answer.
type Elsewhere struct{ Replica string }

func (e *Elsewhere) Error() string { return e.Unwrap().Error() }

// Unwrap gives what the caller is told if the call is not passed on.
func (e *Elsewhere) Unwrap() error {
	return fault.New(fault.Unavailable, "replica %s holds the agent's files and is out of reach; if it is gone for good: reins replica forget %[1]s", e.Replica)
}
