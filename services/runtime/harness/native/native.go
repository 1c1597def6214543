// Package native is Reins's own agent loop. What to do next follows from the journal alone, so a turn resumes
// exactly, on any replica.
package native

import (
	"cmp"
	"context"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Options says what one agent's loop works with.
type Options struct {
	Sandbox      sandbox.Sandbox
	Model        Model
	Instructions string
	// Plan says which sub-agents, handoffs and memory the agent has.
	Plan *plan.Plan
	// Toolsets add to the built-in tools. Those that are an io.Closer are closed with the harness.
	Toolsets []harness.Toolset

	// The rest means nothing to a Scripted model.

	// Provider names the kind of Model in spans, and ModelName is what it is asked for.
	Provider, ModelName string
	// Window is the model's context window in tokens, and Cache describes its provider's prompt cache.
	Window int
	Cache  fold.Cache
	// FoldPolicy is a name that fold.Named knows.
	FoldPolicy string
	// Transcripts may be left out, and the harness then has its own.
	Transcripts *Transcripts
}

type loop struct {
	Options
	workspace workspace
	builtIn   []harness.Tool
}

// New returns the harness of one agent.
func New(options Options) harness.Harness {
	if options.Transcripts == nil {
		options.Transcripts = NewTranscripts()
	}
	options.Plan = cmp.Or(options.Plan, &plan.Plan{})
	l := &loop{Options: options}
	l.workIn("")
	return l
}

func (l *loop) workIn(folder string) {
	l.workspace = workspace{l.Sandbox, l.Plan, folder}
	l.builtIn = append(builtIn(l.workspace), teamTools(l.Plan)...)
}

func (l *loop) Close() error { return harness.CloseAll(l.Toolsets) }

func (l *loop) Run(ctx context.Context, turn harness.Turn) error {
	l = l.as(turn.Info())
	all, err := harness.Gather(ctx, turn, l.builtIn, l.Toolsets)
	if err != nil {
		return err
	}
	tools := l.offered(all, turn.Info())
	var talk *conversation
	if _, scripted := l.Model.(Scripted); !scripted {
		if talk, tools, err = l.converse(turn, tools); err != nil {
			return err
		}
		defer talk.close()
	}
	for replies := turn.Info().Replies; ; replies++ {
		for steps := turn.Steps(); len(steps) > 0; steps = turn.Steps() {
			if err := settle(ctx, turn, tools, steps[0]); err != nil {
				return err
			}
		}
		// Notes wait for the whole batch, since nothing may come between a call and its result.
		if notes, _ := turn.Notes(); len(notes) > 0 {
			if err := turn.Delivered(ctx, len(notes)); err != nil {
				return err
			}
		}
		var reply Reply
		if talk == nil {
			reply, err = l.callModel(ctx, turn, replies, Request{})
		} else {
			reply, err = talk.next(ctx)
		}
		if err != nil {
			return err
		}
		var calls []harness.Call
		for _, block := range reply.Blocks {
			if block.Kind == fold.ToolCall {
				calls = append(calls, tools.describe(ctx, turn, block))
			}
		}
		if len(calls) == 0 {
			return turn.Conclude(ctx, reply.text())
		}
		addPreviews(ctx, l.workspace, calls)
		if _, err := turn.Reply(ctx, reply.text(), calls...); err != nil {
			return err
		}
	}
}

func settle(ctx context.Context, turn harness.Turn, tools toolbox, step harness.Step) error {
	switch step.State {
	case harness.StepPending:
		return harness.ErrParked
	case harness.StepRefused:
		return turn.Finish(ctx, step.ID, harness.Result{})
	}
	if err := turn.Begin(ctx, step.ID); err != nil {
		return err
	}
	result, err := tools.run(ctx, turn, step)
	// If the tool was cut off, the engine records that.
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	return turn.Finish(ctx, step.ID, result)
}
