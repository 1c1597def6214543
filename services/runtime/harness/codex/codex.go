// Package codex drives OpenAI's Codex, as `codex app-server`, inside an agent's sandbox.
//
// Each Run has a Codex process of its own, and kills it before returning. That is the one sure way to
// stop what a turn started: Codex's own interrupt leaves commands running.
package codex

import (
	"context"
	"errors"
	"sync"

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

var errClosed = errors.New("the codex harness is closed")

// New returns the harness. It starts no process.
func New(options Options) (harness.Harness, error) {
	if options.Sandbox == nil || options.StateDir == "" {
		return nil, errors.New("the codex harness needs a sandbox and a state folder")
	}
	closed, stop := context.WithCancel(context.Background())
	return &driver{options: options, closed: closed, stop: stop}, nil
}

type driver struct {
	options Options
	closed  context.Context
	stop    context.CancelFunc
	// running is read-locked by each Run, so that Close can wait for them all.
	running sync.RWMutex
	// preparing guards the copy of the login, which all conversations share.
	preparing sync.Mutex
}

func (d *driver) Run(ctx context.Context, turn harness.Turn) error {
	d.running.RLock()
	defer d.running.RUnlock()
	if d.closed.Err() != nil {
		return errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(d.closed, func() { cancel(errClosed) })()

	r, err := newRun(turn)
	if err != nil {
		return err
	}
	if r.server, err = d.launch(ctx, turn.Info().Conversation); err != nil {
		return err
	}
	if err = r.openThread(ctx, d.options); err == nil {
		err = r.converse(ctx)
	}
	r.server.stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return r.conclude(ctx, err)
}

func (d *driver) launch(ctx context.Context, conversation string) (*server, error) {
	command, err := locate(d.options.Command)
	if err != nil {
		return nil, err
	}
	d.preparing.Lock()
	err = prepareHome(ctx, d.options, conversation, &command)
	d.preparing.Unlock()
	if err != nil {
		return nil, err
	}
	return startServer(ctx, d.options.Sandbox, command, d.options.StateDir)
}

func (d *driver) Close() error {
	d.stop()
	d.running.Lock()
	defer d.running.Unlock()
	return nil
}
