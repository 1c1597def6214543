package engine

import (
	"context"
	"fmt"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

var _ harness.Turn = (*run)(nil)

func (r *run) Info() harness.TurnInfo { return r.info }

func (r *run) Steps() []harness.Step { return r.view.Load().steps }

func (r *run) Notes() ([]harness.Note, <-chan struct{}) {
	v := r.view.Load()
	return v.notes, v.outdated
}

// inProcess reports whether Reins runs the tools itself, which it does in the order of the calls.
func (r *run) inProcess() bool { return r.instance.plan.Harness.Kind == plan.Native }

func (r *run) Reply(ctx context.Context, text string, calls ...harness.Call) ([]harness.Step, error) {
	ids := make([]string, len(calls))
	var proposals []session.Proposal
	for i, call := range calls {
		proposal := r.propose(call)
		if ids[i] = r.takeGrant(proposal.Call.Fingerprint); ids[i] == "" {
			ids[i] = proposal.Call.StepId
			proposals = append(proposals, proposal)
		}
	}
	if text != "" || len(proposals) > 0 {
		requests := r.unwritten.Swap(0)
		err := r.metered(ctx, func(tx *journal.Tx) *runtimev1.Breach {
			admitted, breach := session.Admit(tx, r.limits(), requests, proposals)
			session.Reply(tx, text, r.memo, r.inProcess(), admitted)
			return breach
		})
		if err != nil {
			return nil, err
		}
	}
	steps := make([]harness.Step, len(calls))
	for i, id := range ids {
		var open bool
		if steps[i], open = r.view.Load().step(id); !open {
			return nil, errFenced
		}
	}
	return steps, nil
}

func (r *run) Conclude(ctx context.Context, text string) error {
	r.reportNotices(ctx)
	ended, requests := false, r.unwritten.Swap(0)
	err := r.write(ctx, func(tx *journal.Tx) error {
		session.Admit(tx, nil, requests, nil)
		session.Reply(tx, text, r.memo, r.inProcess(), nil)
		err := complete(tx)
		ended = !r.owns(tx.Session)
		return err
	})
	if err == nil && ended {
		r.stop(errFenced)
	}
	return err
}

func (r *run) Await(ctx context.Context, stepID string) (harness.Step, error) {
	for {
		v := r.view.Load()
		step, open := v.step(stepID)
		if !open {
			return step, fmt.Errorf("the turn has no open step %s", stepID)
		}
		if step.State != harness.StepPending {
			return step, nil
		}
		select {
		case <-ctx.Done():
			return step, ctx.Err()
		case <-v.outdated:
		}
	}
}

func (r *run) execution(step harness.Step) session.Execution {
	if r.inProcess() || r.instance.plan.HasProcess() && strings.HasPrefix(step.Tool, "mcp:") {
		return session.Execution{Input: string(step.Input), Executor: runtimev1.Executor_EXECUTOR_REINS}
	}
	return session.Execution{Input: string(step.Input), Executor: runtimev1.Executor_EXECUTOR_HARNESS}
}

func (r *run) Begin(ctx context.Context, stepID string) error {
	if r.draining.Err() != nil {
		r.stop(errDraining)
		return errDraining
	}
	v := r.view.Load()
	step, _ := v.step(stepID)
	if step.State != harness.StepPermitted {
		return session.ErrNotPermitted
	}
	if !session.Harmless(journal.Step(v.session.Turn, stepID)) {
		if err := r.write(ctx, func(tx *journal.Tx) error { return session.Begin(tx, stepID, r.execution(step)) }); err != nil {
			return err
		}
	}
	r.beginToolSpan(ctx, step)
	return ctx.Err()
}

func (r *run) Finish(ctx context.Context, stepID string, result harness.Result) error {
	v := r.view.Load()
	step, _ := v.step(stepID)
	outcome, output := session.Outcome(result.Failed), ""
	if result.Unknown {
		outcome = runtimev1.StepOutcome_STEP_OUTCOME_UNKNOWN
	}
	if step.State != harness.StepRefused {
		r.spans.endTool(stepID, result.Failed || result.Unknown)
		r.reportNotices(ctx)
		output = storable(result)
		if edit := v.edits[stepID]; edit != nil {
			output = session.Edited(edit, output, result.Failed)
		}
	}
	run := r.execution(step)
	run.Confidential = result.Confidential
	if kind, terminal := r.terminal(journal.Step(v.session.Turn, stepID), result); terminal {
		return r.finishForGood(ctx, func(tx *journal.Tx) error {
			err := session.Finish(tx, stepID, run, outcome, output)
			session.Terminate(tx, stepID, step.Tool, string(kind))
			return err
		})
	}
	return r.write(ctx, func(tx *journal.Tx) error { return session.Finish(tx, stepID, run, outcome, output) })
}

// storable keeps a result that cannot be stored from hiding that its step ran.
func storable(result harness.Result) string {
	// Escapes make text up to six times as long.
	output, err := exactjson.Compact("the result", string(result.Output), 2*limits.Result)
	if err != nil {
		return string(exactjson.Error("the tool ran, but " + fault.From(err).Message))
	}
	return output
}

func (r *run) Delivered(ctx context.Context, count int) error {
	return r.write(ctx, func(tx *journal.Tx) error {
		if count := min(count, len(tx.Session.Turn.Notes)); count > 0 {
			tx.Emit(&runtimev1.NotesDelivered{TurnId: r.turn.Id, Count: uint32(count)})
		}
		return nil
	})
}

func (r *run) Save(ctx context.Context, value string) error {
	return r.write(ctx, func(tx *journal.Tx) error {
		tx.Emit(&runtimev1.HarnessSaved{Value: value})
		return nil
	})
}
