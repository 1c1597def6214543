package engine

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/acp"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
	"github.com/reins-dev/reins/services/runtime/harness/mcptools"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/harness/native/provider"
	"github.com/reins-dev/reins/services/runtime/internal/site"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func (e *Engine) openHarness(s site.Site, box sandbox.Sandbox) (loop harness.Harness, err error) {
	p, stateDir := s.Plan, filepath.Join(s.Folder(), "harness")
	switch kind := p.Harness.Kind; {
	case kind == plan.None:
		loop = noHarness{}
	case plan.IsExtension(kind):
		loop, err = e.Extensions.Harnesses[kind](extension.HarnessSetup{Sandbox: box, StateDir: stateDir, Instructions: p.Harness.Instructions, Options: p.Harness.Options})
	default:
		loop, err = e.newHarness(p, box, stateDir)
	}
	if err != nil {
		return nil, fault.Field("harness", "%v", err)
	}
	return loop, nil
}

// noHarness fails the turns of an agent that is only a sandbox.
type noHarness struct{}

func (noHarness) Run(context.Context, harness.Turn) error {
	return errors.New("the agent's harness is none, so it runs no turns; use it with: reins sandbox")
}

func (noHarness) Close() error { return nil }

func (e *Engine) newHarness(p *plan.Plan, box sandbox.Sandbox, stateDir string) (harness.Harness, error) {
	// A child's turns each make their own, but a missing secret is refused here for it too.
	servers, err := mcpServers(p, box)
	if err != nil {
		return nil, err
	}
	if p.Harness.Kind == plan.Native {
		return native.New(e.withModel(native.Options{Plan: p, Toolsets: servers, Sandbox: box, Instructions: p.Harness.Instructions})), nil
	}
	return newChild(p, box, stateDir)
}

// withModel completes the native harness's options with the plan's model.
func (e *Engine) withModel(options native.Options) native.Options {
	p := options.Plan
	model := p.Harness.Model
	options.Transcripts = e.transcripts
	if !p.CallsProvider() {
		options.Model = native.Scripted(model.Script)
		return options
	}
	options.Model, options.Cache = provider.New(model, usertext.Getenv(model.APIKeyEnv))
	options.Provider, options.ModelName, options.Window, options.FoldPolicy = model.Provider, model.Name, model.ContextWindow, p.Fold.Policy
	return options
}

// checkKey refuses to start a native agent whose every call would fail.
func checkKey(p *plan.Plan) error {
	if name := p.Harness.Model.APIKeyEnv; name != "" && usertext.Getenv(name) == "" {
		return fault.Field("harness.model.apiKeyEnv", "%s is not set in the server's environment; set it and restart the server", name)
	}
	return nil
}

// newChild returns a harness that runs as a process in the sandbox.
func newChild(p *plan.Plan, box sandbox.Sandbox, stateDir string) (harness.Harness, error) {
	options := child.Options{
		Sandbox: box, StateDir: stateDir, Command: p.Harness.Command, Model: p.Harness.Model.Name, Instructions: p.Harness.Instructions,
		MCP: func() ([]harness.Toolset, error) { return mcpServers(p, box) },
	}
	if h := p.Harness; h.Kind == plan.ACP {
		return acp.New(acp.Options{Options: options, Agent: h.Agent, Provider: h.Model.Provider, Mode: h.Mode, AlwaysAsks: h.AlwaysAsks})
	}
	return codex.New(codex.Options{Options: options, UseLogin: p.Harness.UseLogin})
}

// mcpServers connects to nothing yet.
func mcpServers(p *plan.Plan, box sandbox.Sandbox) ([]harness.Toolset, error) {
	return mcptools.New(mcptools.Options{Plan: p, Sandbox: box, Getenv: usertext.Getenv, Report: func(turn harness.Turn, notice sandbox.Notice) {
		r := turn.(*run)
		r.record(r.key, noticing(r.turn.Id, []sandbox.Notice{notice}))
	}})
}
