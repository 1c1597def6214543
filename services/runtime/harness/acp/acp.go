// Package acp drives a program that speaks the Agent Client Protocol, inside an agent's sandbox.
//
// The messages are those of the ACP SDK. They travel over package child's connection, since the SDK's own ends at
// a line of 10 MiB or at a backlog of notifications.
package acp

import (
	"context"
	"errors"
	"fmt"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Options configures the harness of one agent.
type Options struct {
	child.Options
	// Agent is claude, gemini or opencode. Without one, Command is required, and so is Mode or AlwaysAsks.
	Agent string
	// Provider is the API behind the sandbox's model URL.
	Provider string
	// Mode is a mode of the program in which it asks before it acts.
	Mode string
	// AlwaysAsks vouches for a program that needs no mode to ask.
	AlwaysAsks bool
}

// New returns the harness. It starts no process.
func New(options Options) (harness.Harness, error) {
	agent, known := agentNamed(options.Agent)
	switch {
	case known:
	case options.Agent != "":
		return nil, fmt.Errorf("there is no ACP agent named %q", options.Agent)
	case len(options.Command) == 0 || options.Mode == "" && !options.AlwaysAsks:
		return nil, errors.New("an ACP program that Reins does not know needs a command, and a mode in which it asks")
	default:
		agent = unknownAgent(options.Mode)
	}
	prepare := func(ctx context.Context, shared *child.Run) (sandbox.Command, child.Protocol, error) {
		r := &run{Run: shared, agent: agent, provider: options.Provider, calls: map[string]*toolCall{}}
		if r.Moved() {
			return sandbox.Command{}, nil, errors.New("an ACP conversation stays in the folder where it began; restore the session's cwd, or reset the session")
		}
		command, err := agent.locate(options.Command)
		if err == nil {
			command.Dir = r.Cwd
			err = agent.prepare(ctx, r, &command)
		}
		return command, r, err
	}
	return child.New(options.Options, child.Program{Name: agent.name, Prepare: prepare})
}
