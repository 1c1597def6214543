package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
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
	// folders is held while an instance's folder is made or removed.
	folders sync.Mutex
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
	e.instances.folders.Lock()
	defer e.instances.folders.Unlock()
	if i := e.instances.use(wanted); i != nil {
		return i, nil
	}
	agent, err := e.Journal.Agent(ctx, key)
	if err != nil {
		return nil, err
	}
	if agent.GetInstance() != turn.Instance {
		return nil, errors.New("the agent was stopped")
	}
	if _, err := os.Stat(e.folder(turn.Instance)); err != nil && turn.Home != "" {
		return nil, fmt.Errorf("the agent's files are gone from replica %s; stop the agent to start it afresh", e.Replica)
	}
	p, err := e.Plan(ctx, turn.Plan)
	if err != nil {
		return nil, err
	}
	e.instances.closeWhere(func(other instanceKey, i *instance) bool { return other.id == wanted.id && i.users == 0 })
	i, err := e.openInstance(key.Tenant, turn.Instance, p)
	if err != nil {
		return nil, err
	}
	i.users = 1
	e.instances.mu.Lock()
	defer e.instances.mu.Unlock()
	e.instances.open[wanted] = i
	return i, nil
}

// folders holds one folder for each start of an agent. It is named for the journal, so that pointing the data
// folder at another database removes nothing.
func (e *Engine) folders() string { return e.Dir.Path("agents", e.Journal.ID()) }

func (e *Engine) folder(instanceID string) string { return filepath.Join(e.folders(), instanceID) }

func (e *Engine) openInstance(tenant, id string, p *plan.Plan) (*instance, error) {
	if err := e.CheckPlan(tenant, p); err != nil {
		return nil, err
	}
	spec, err := e.sandboxSpec(id, p)
	if err != nil {
		return nil, err
	}
	box, err := local.Open(spec)
	if err != nil {
		return nil, fault.Field("sandbox", "%v", err)
	}
	loop, err := e.newHarness(p, box, filepath.Join(e.folder(id), "harness"))
	if err != nil {
		return nil, errors.Join(fault.Field("harness", "%v", err), box.Close())
	}
	return &instance{plan: p, sandbox: box, harness: loop}, nil
}

func (e *Engine) sandboxSpec(id string, p *plan.Plan) (sandbox.Spec, error) {
	spec := sandbox.Spec{
		Workspace: p.Workspace.Root, StateDir: filepath.Join(e.folder(id), "sandbox"),
		Hidden: e.Hidden, AllowHosts: p.Hosts(), Unconfined: p.Unconfined(),
	}
	made := filepath.Join(e.folder(id), "workspace")
	if err := os.MkdirAll(made, 0o700); err != nil {
		return spec, err
	}
	if spec.Workspace == "" {
		spec.Workspace = made
	} else if info, err := os.Stat(spec.Workspace); err != nil || !info.IsDir() {
		return spec, fault.Field("workspace.root", "%s is not a folder on the server", spec.Workspace)
	}
	if p.Harness.Kind == plan.Native { // Reins calls the model itself, so its commands get no way to.
		return spec, checkKey(p)
	}
	if model := p.Harness.Model; model.APIKeyEnv != "" {
		spec.Model = &sandbox.Model{Provider: model.Provider, BaseURL: model.BaseURL, Key: os.Getenv(model.APIKeyEnv)}
		if spec.Model.Key == "" {
			return spec, fault.Field("harness.model.apiKeyEnv", "%s is not set in the server's environment; set it and restart the server, "+
				"or use a saved login (--use-login, or useLogin in the plan's harness)", model.APIKeyEnv)
		}
	}
	return spec, nil
}

func (e *Engine) newHarness(p *plan.Plan, box sandbox.Sandbox, stateDir string) (harness.Harness, error) {
	if p.Harness.Kind == plan.Native {
		return native.New(e.withModel(native.Options{Plan: p, Sandbox: box, Instructions: p.Harness.Instructions})), nil
	}
	return newChild(p, box, stateDir)
}

// removeInstance ends a stopped agent's processes, and removes the folder that Reins made for it.
func (e *Engine) removeInstance(id string) {
	e.instances.folders.Lock()
	defer e.instances.folders.Unlock()
	e.instances.closeWhere(func(key instanceKey, _ *instance) bool { return key.id == id })
	e.removeFolder(id)
}

func (e *Engine) removeFolder(id string) {
	// Go's module cache, for one, makes its folders read-only.
	_ = filepath.WalkDir(e.folder(id), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	if err := os.RemoveAll(e.folder(id)); err != nil {
		e.Log.Warn("a stopped agent's folder was not removed", "error", err)
	}
}

// removeOrphans removes the folders of agents that were stopped, or never quite started, while this replica was down.
func (e *Engine) removeOrphans(ctx context.Context) {
	e.instances.folders.Lock()
	defer e.instances.folders.Unlock()
	folders, _ := os.ReadDir(e.folders())
	agents, err := e.Journal.AllAgents(ctx)
	if err != nil {
		return // They are found at the next start.
	}
	started := map[string]bool{}
	for _, agent := range agents {
		started[agent.State.Instance] = true
	}
	for _, folder := range folders {
		if !started[folder.Name()] {
			e.removeFolder(folder.Name())
		}
	}
}
