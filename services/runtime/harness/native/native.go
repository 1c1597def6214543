// Package native is Reins's own agent loop. What to do next follows from the journal alone, so a turn resumes
// exactly, on any replica.
package native

import (
	"cmp"
	"context"
	"errors"
	"io"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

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
	Toolsets []Toolset
}

type loop struct {
	Options
	builtIn []Tool
	// modelName, if set, takes the place of the model's own.
	modelName string
}

// New returns the harness of one agent.
func New(options Options) harness.Harness {
	options.Plan = cmp.Or(options.Plan, &plan.Plan{})
	return &loop{Options: options, builtIn: append(builtIn(options.Sandbox), teamTools(options.Plan)...)}
}

func (l *loop) Close() (err error) {
	for _, set := range l.Toolsets {
		if closer, ok := set.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}

func (l *loop) Run(ctx context.Context, turn harness.Turn) error {
	l = l.as(turn.Info())
	tools, err := gather(ctx, turn, l.builtIn, l.Toolsets)
	if err != nil {
		return err
	}
	tools = l.offered(tools, turn.Info())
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
		reply, err := l.callModel(ctx, turn, replies, Request{})
		if err != nil {
			return err
		}
		if len(reply.Calls) == 0 {
			return turn.Conclude(ctx, reply.Text)
		}
		calls := make([]harness.Call, len(reply.Calls))
		for i, call := range reply.Calls {
			calls[i] = tools.describe(ctx, turn, call)
		}
		if _, err := turn.Reply(ctx, reply.Text, calls...); err != nil {
			return err
		}
	}
}

// callModel is the one place where a model is called. The reply's Usage is set even with an error, if tokens were spent.
func (l *loop) callModel(ctx context.Context, _ harness.Turn, replies int, request Request) (reply Reply, err error) {
	if trace.SpanFromContext(ctx).IsRecording() {
		_, span := otel.Tracer("reins/runtime").Start(ctx, "chat "+plan.Scripted, trace.WithAttributes(
			attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", plan.Scripted)))
		defer span.End()
	}
	if script, ok := l.Model.(Scripted); ok {
		reply = script.at(replies)
	} else {
		reply, err = l.Model.Reply(ctx, request)
	}
	return reply, err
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
