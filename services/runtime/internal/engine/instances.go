package engine

import (
	"context"
	"errors"
	"os"
	"sync"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/site"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// instanceKey tells apart the plans of one start of an agent, since a turn keeps the plan that it began with.
type instanceKey struct {
	id   string
	plan int64
}

// instance is a started agent's sandbox and harness under one plan.
type instance struct {
	plan    *plan.Plan
	sandbox sandbox.Sandbox
	harness harness.Harness
	users   int
}

func (i *instance) close() error { return errors.Join(i.harness.Close(), i.sandbox.Close()) }

type instances struct {
	mu   sync.Mutex
	open map[instanceKey]*instance
}

func (all *instances) closeWhere(unwanted func(instanceKey, *instance) bool) {
	var closing []*instance
	all.mu.Lock()
	for key, i := range all.open {
		if unwanted(key, i) {
			closing = append(closing, i)
			delete(all.open, key)
		}
	}
	all.mu.Unlock()
	for _, i := range closing {
		_ = i.close() // It only ends processes, and there is nothing to do about one that has gone.
	}
}

func (all *instances) use(key instanceKey) *instance {
	all.mu.Lock()
	defer all.mu.Unlock()
	i := all.open[key]
	if i != nil {
		i.users++
	}
	return i
}

func (all *instances) release(i *instance) {
	all.mu.Lock()
	defer all.mu.Unlock()
	i.users--
}

// acquire returns the instance that a turn runs in. It must be released.
func (e *Engine) acquire(ctx context.Context, key journal.Key, turn *runtimev1.TurnState) (*instance, error) {
	wanted := instanceKey{turn.Instance, turn.Plan}
	if i := e.instances.use(wanted); i != nil {
		return i, nil
	}
	unlock, err := e.lifecycles.folders.lock(ctx, wanted.id)
	if err != nil {
		return nil, fault.Retry("the agent's sandbox", err)
	}
	defer unlock()
	if i := e.instances.use(wanted); i != nil {
		return i, nil
	}
	agent, err := e.Journal.Agent(ctx, key)
	if err != nil {
		return nil, err
	}
	if agent.GetInstance() != turn.Instance {
		return nil, fault.New(fault.Invalid, "the agent was stopped")
	}
	if _, err := os.Stat(e.site(key.Tenant, wanted.id, nil).Folder()); err != nil && turn.Home != "" {
		return nil, fault.New(fault.Invalid, "the agent's files are gone from replica %s; stop the agent to start it afresh", e.Replica)
	}
	p, err := e.Plan(ctx, turn.Plan)
	if err != nil {
		return nil, err
	}
	e.instances.closeWhere(func(other instanceKey, i *instance) bool { return other.id == wanted.id && i.users == 0 })
	i, err := e.openInstance(ctx, e.site(key.Tenant, wanted.id, p))
	if err != nil {
		return nil, err
	}
	i.users = 1
	e.instances.mu.Lock()
	defer e.instances.mu.Unlock()
	e.instances.open[wanted] = i
	return i, nil
}

func (e *Engine) openInstance(ctx context.Context, s site.Site) (*instance, error) {
	box, err := e.openSandbox(ctx, s)
	if err != nil {
		return nil, err
	}
	loop, err := e.openHarness(s, box)
	if err != nil {
		return nil, errors.Join(err, box.Close())
	}
	return &instance{plan: s.Plan, sandbox: box, harness: loop}, nil
}

func (e *Engine) openSandbox(ctx context.Context, s site.Site) (sandbox.Sandbox, error) {
	if err := e.CheckPlan(s.Tenant, s.Plan); err != nil {
		return nil, err
	}
	spec, err := e.sandboxSpec(s)
	if err != nil {
		return nil, err
	}
	return s.Open(ctx, spec)
}

func (e *Engine) sandboxSpec(s site.Site) (sandbox.Spec, error) {
	p := s.Plan
	spec, err := s.Spec()
	if err != nil {
		return spec, err
	}
	if p.Harness.Kind == plan.Native { // Reins calls the model itself, so its commands get no way to.
		return spec, checkKey(p)
	}
	if model := p.Harness.Model; model.BaseURL != "" {
		spec.Model = &sandbox.Model{Provider: model.Provider, BaseURL: model.BaseURL, Key: usertext.Getenv(model.APIKeyEnv)}
		if p.Harness.Kind == plan.ACP {
			return spec, checkKey(p)
		}
		if spec.Model.Key == "" {
			return spec, fault.Field("harness.model.apiKeyEnv", "%s is not set in the server's environment; set it and restart the server, "+
				"or use a saved login (--use-login, or useLogin in the plan's harness)", model.APIKeyEnv)
		}
	}
	return spec, nil
}

func (e *Engine) site(tenant, id string, p *plan.Plan) site.Site {
	return site.Site{Host: e.host(), ID: id, Tenant: tenant, Plan: p}
}

// host names its folders for the journal, so that pointing the data folder at another database removes nothing.
func (e *Engine) host() site.Host {
	return site.Host{
		Starts: e.Dir.Path("agents", e.Journal.ID()), Kept: e.Dir.Path("agents", "kept"), Hidden: e.Hidden, Extensions: e.Extensions,
	}
}
