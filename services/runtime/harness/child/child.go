// Package child is what the harnesses share that drive another program over JSON-RPC inside the sandbox: the
// process, the steps that wait for a person, and telling the model what was decided while it could not hear.
//
// Each Run has a process of its own, and kills it before returning. That is the one sure way to stop what a turn
// started: the programs' own interrupts leave commands running.
package child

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
	// Command and Model default to the program's usual ones.
	Command      []string
	Model        string
	Instructions string
	// MCP, if it is set, returns the plan's servers. Each run has its own, and closes them with its process.
	MCP func() ([]harness.Toolset, error)
}

// Program is one kind of child.
type Program struct {
	// Name is what errors call it.
	Name string
	// Prepare writes the program's settings for a run. It returns the command to start, and how to speak to it.
	// The calls for one agent do not overlap.
	Prepare func(context.Context, *Run) (sandbox.Command, Protocol, error)
}

// Protocol is one run's side of the conversation. Its methods are called from one goroutine.
type Protocol interface {
	// Open shakes hands and starts or resumes the conversation.
	Open(context.Context) error
	// Advance answers the requests that are decided and sends what the model has yet to hear. It reports whether
	// the model is at work.
	Advance(context.Context, []harness.Note) (working bool, err error)
	Handle(context.Context, Message) error
}

var errClosed = errors.New("the harness is closed")

// New returns a harness. It starts no process.
func New(options Options, program Program) (harness.Harness, error) {
	if options.Sandbox == nil || options.StateDir == "" {
		return nil, errors.New("a child harness needs a sandbox and a state folder")
	}
	closed, stop := context.WithCancel(context.Background())
	return &driver{options: options, program: program, closed: closed, stop: stop}, nil
}

type driver struct {
	options Options
	program Program
	closed  context.Context
	stop    context.CancelFunc
	// running is read-locked by each Run, so that Close can wait for them all.
	running   sync.RWMutex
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

	r, err := newRun(turn, d.options, d.program.Name)
	if err != nil {
		return err
	}
	if keys := r.Sandbox.Layout().ModelKeys; keys != nil {
		var revoke func()
		r.ModelKey, revoke = keys.Issue(turn)
		defer revoke()
	}
	closeMCP, err := r.openMCP(ctx)
	defer closeMCP()
	if err != nil {
		return err
	}
	r.mask = r.secrets()
	d.preparing.Lock()
	command, protocol, err := d.program.Prepare(ctx, r)
	d.preparing.Unlock()
	if err != nil {
		return err
	}
	if r.Peer, err = startPeer(ctx, d.program.Name, r.Sandbox, command, r.StateDir); err != nil {
		return err
	}
	if err = protocol.Open(ctx); err == nil {
		err = r.converse(ctx, protocol)
	}
	r.Peer.stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return r.conclude(ctx, err)
}

func (d *driver) Close() error {
	d.stop()
	d.running.Lock()
	defer d.running.Unlock()
	return nil
}
