package engine

import (
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/acp"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// newChild returns a harness that runs as a process in the sandbox.
func newChild(p *plan.Plan, box sandbox.Sandbox, stateDir string) (harness.Harness, error) {
	options := child.Options{
		Sandbox: box, StateDir: stateDir, Command: p.Harness.Command, Model: p.Harness.Model.Name,
		Instructions: p.Harness.Instructions, MCP: map[string]child.MCPServer{},
	}
	for name, server := range p.MCP {
		if server.Disabled() {
			continue
		}
		passed := child.MCPServer{
			Command: server.Command, Args: server.Args, Env: server.Env, Cwd: server.Cwd, URL: server.URL, Headers: server.Headers, Optional: server.Optional(),
		}
		passed.StartupTimeout, passed.ToolTimeout = server.Timeouts.Limits()
		options.MCP[name] = passed
	}
	if h := p.Harness; h.Kind == plan.ACP {
		return acp.New(acp.Options{Options: options, Agent: h.Agent, Provider: h.Model.Provider, Mode: h.Mode, AlwaysAsks: h.AlwaysAsks})
	}
	return codex.New(codex.Options{Options: options, UseLogin: p.Harness.UseLogin})
}
