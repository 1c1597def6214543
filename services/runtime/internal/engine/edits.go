package engine

import (
	"context"
	"encoding/json"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// CheckEdit refuses an approver's input that the policy denies, and so leaves the request pending. A request's
// tool and plan never change, so the check need not be part of the append.
func (e *Engine) CheckEdit(ctx context.Context, key journal.Key, pendingID, input string) error {
	if input == "" {
		return nil
	}
	state, err := e.Journal.Session(ctx, key)
	step := journal.StepOfPending(state.GetTurn(), pendingID)
	if step.GetPhase() != runtimev1.Phase_PHASE_PENDING || step.GetQuestion() {
		return err
	}
	p, err := e.Plan(ctx, state.Turn.Plan)
	if err != nil {
		return err
	}
	if verdict, rule := p.Gate(harness.Call{Tool: step.Tool, Input: json.RawMessage(input)}); verdict == runtimev1.Verdict_VERDICT_DENY {
		return fault.Field("input", "this edit is refused by %s", rule)
	}
	return nil
}
