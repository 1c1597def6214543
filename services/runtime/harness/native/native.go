// Package native is Reins's own agent loop. It keeps nothing between steps: what to do next follows from the
// journal, so a turn resumes exactly, on any replica.
package native

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Scripted is a model that plays the same list of replies in every turn, whatever it is told.
type Scripted []plan.Reply

func (s Scripted) reply(ctx context.Context, index int) plan.Reply {
	if trace.SpanFromContext(ctx).IsRecording() {
		_, span := otel.Tracer("reins/runtime").Start(ctx, "chat "+plan.Scripted, trace.WithAttributes(
			attribute.String("gen_ai.operation.name", "chat"), attribute.String("gen_ai.provider.name", plan.Scripted)))
		defer span.End()
	}
	if index < len(s) {
		return s[index]
	}
	return plan.Reply{}
}

type loop struct {
	box   sandbox.Sandbox
	model Scripted
}

// New returns the harness of one agent.
func New(box sandbox.Sandbox, model Scripted) harness.Harness { return loop{box, model} }

func (loop) Close() error { return nil }

func (l loop) Run(ctx context.Context, turn harness.Turn) error {
	for replies := turn.Info().Replies; ; replies++ {
		for steps := turn.Steps(); len(steps) > 0; steps = turn.Steps() {
			if err := l.settle(ctx, turn, steps[0]); err != nil {
				return err
			}
		}
		// Notes wait for the whole batch, since nothing may come between a call and its result.
		if notes, _ := turn.Notes(); len(notes) > 0 {
			if err := turn.Delivered(ctx, len(notes)); err != nil {
				return err
			}
		}
		reply := l.model.reply(ctx, replies)
		var calls []harness.Call
		for _, call := range reply.AllCalls() {
			calls = append(calls, describe(call.Tool, call.Input))
		}
		if len(calls) == 0 {
			return turn.Conclude(ctx, reply.Text)
		}
		if _, err := turn.Reply(ctx, reply.Text, calls...); err != nil {
			return err
		}
	}
}

func (l loop) settle(ctx context.Context, turn harness.Turn, step harness.Step) error {
	switch step.State {
	case harness.StepPending:
		return harness.ErrParked
	case harness.StepRefused:
		return turn.Finish(ctx, step.ID, harness.Result{})
	}
	if err := turn.Begin(ctx, step.ID); err != nil {
		return err
	}
	result := tools[step.Tool].run(ctx, l.box, step)
	if err := ctx.Err(); err != nil {
		return err // The tool was cut off, and the engine records that.
	}
	return turn.Finish(ctx, step.ID, result)
}
