// Package codex drives OpenAI's Codex, as `codex app-server`, inside an agent's sandbox.
package codex

import (
	"context"
	"errors"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Options configures the harness of one agent.
type Options struct {
	Sandbox sandbox.Sandbox
	// StateDir belongs to this harness alone and outlives restarts. The sandbox must not be able to reach it.
	StateDir string
	// Command defaults to `codex app-server`, found on PATH.
	Command []string
	// Model defaults to Codex's own choice.
	Model        string
	Instructions string
	// UseLogin places the user's saved Codex login inside the sandbox, instead of using the proxy's key.
	UseLogin bool
	MCP      map[string]MCPServer
}

// MCPServer is a program that Codex starts inside the sandbox, or the URL of a streamable HTTP server.
type MCPServer struct {
	Command string
	Args    []string
	Env     map[string]string
	URL     string
}

// New returns the harness. It starts no process.
func New(options Options) (harness.Harness, error) {
	return &driver{options: options}, nil
}

type driver struct{ options Options }

func (*driver) Run(context.Context, harness.Turn) error {
	return errors.New("the codex harness cannot run turns yet")
}

func (*driver) Close() error { return nil }
