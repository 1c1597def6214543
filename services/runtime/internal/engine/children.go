package engine

import (
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/acp"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
	"github.com/reins-dev/reins/services/runtime/harness/mcptools"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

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
