package session

import (
	"cmp"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// Ask parks the request of a program that runs its own tools. An ask is a turn of its own that waits for no
// other, so a session may have any number open.
func Ask(tx *journal.Tx, request *runtimev1.Parked) *supervisev1.PendingAction {
	park(tx, request)
	ask := journal.Pending{Parked: request}
	if grant := grantCovering(tx, request.Fingerprint, request); grant != nil {
		resolution := &supervisev1.Resolution{
			Outcome: supervisev1.Outcome_OUTCOME_ANSWERED, Decision: supervisev1.DecisionKind_DECISION_KIND_APPROVE,
			By: grant.By, At: tx.At, ForSession: new(true), Note: "approved for the session on " + grant.PendingId,
		}
		ask.Resolved = resolveAsk(tx, request, resolution)
	}
	return ask.Action()
}

func resolveAsk(tx *journal.Tx, ask *runtimev1.Parked, resolution *supervisev1.Resolution) *runtimev1.Resolved {
	resolved := &runtimev1.Resolved{PendingId: ask.Pending.Id, TurnId: ask.Pending.TurnId, StepId: ask.Pending.InputId, Resolution: resolution, Ask: true}
	if resolution.GetForSession() && grantCovering(tx, ask.Fingerprint, ask) == nil {
		resolved.Grant = ask.Fingerprint
	}
	tx.Emit(resolved)
	return resolved
}

// RetireAsks retires the session's pending asks, and returns how many there were.
func RetireAsks(tx *journal.Tx, ending Ending) int {
	ids := tx.OpenAsks()
	for _, id := range ids {
		if ask := tx.Pending(id); ask != nil {
			resolveAsk(tx, ask.Parked, ending.retirement(tx))
		}
	}
	return len(ids)
}

// Withdraw retires an ask that is still pending.
func Withdraw(tx *journal.Tx, id, by string) (*supervisev1.PendingAction, error) {
	ask, err := stillPending(tx, id)
	if err != nil {
		return nil, err
	}
	ask.Resolved = resolveAsk(tx, ask.Parked, Ending{Reason: supervisev1.Reason_REASON_WITHDRAWN, By: by}.retirement(tx))
	return ask.Action(), nil
}

// Claim spends an ask's approval, and returns the input to run.
func Claim(tx *journal.Tx, id string) (*supervisev1.PendingAction, string, error) {
	ask := tx.Pending(id)
	switch {
	case ask == nil:
		return nil, "", NoPending(id)
	case ask.Resolved == nil:
		return nil, "", fault.Field("id", "%s is still pending; wait for its approval, then claim it", id)
	case ask.Resolved.Resolution.Decision != supervisev1.DecisionKind_DECISION_KIND_APPROVE:
		return nil, "", conflict(ask, "%s was %s, and must not run", id, describe(ask.Resolved.Resolution))
	case ask.Claimed != 0:
		return nil, "", conflict(ask, "%s was already claimed, and must not run again", id)
	case ask.Reported != 0:
		return nil, "", conflict(ask, "%s came back from a backup and may have run since, so it must not run again", id)
	}
	action, run := ask.Parked.Pending, executionOf(ask)
	tx.Emit(&runtimev1.StepBegun{
		TurnId: action.TurnId, StepId: action.InputId, PendingId: id, Tool: toolOf(action), InputSha256: run.hash(), Executor: run.Executor,
	})
	return ask.Action(), run.Input, nil
}

// Report records what came of a claimed ask.
func Report(tx *journal.Tx, id, result string, failed bool) (*supervisev1.PendingAction, error) {
	ask := tx.Pending(id)
	switch {
	case ask == nil:
		return nil, NoPending(id)
	case ask.Claimed == 0:
		return nil, fault.Field("id", "%s has not been claimed; claim it before running it", id)
	case ask.Reported != 0:
		return nil, conflict(ask, "the result of %s is already recorded", id)
	}
	action, run := ask.Parked.Pending, executionOf(ask)
	if edit := ask.Resolved.Resolution; edit.InputJson != "" && action.Action != nil {
		result = Edited(edit, result, failed)
	}
	tx.Emit(&runtimev1.StepFinished{
		TurnId: action.TurnId, StepId: action.InputId, PendingId: id, Tool: toolOf(action),
		Outcome: Outcome(failed), ResultJson: result, InputSha256: run.hash(), Executor: run.Executor,
	})
	return ask.Action(), nil
}

// Outcome is how a step that ran to its end is recorded.
func Outcome(failed bool) runtimev1.StepOutcome {
	if failed {
		return runtimev1.StepOutcome_STEP_OUTCOME_ERROR
	}
	return runtimev1.StepOutcome_STEP_OUTCOME_DONE
}

func executionOf(ask *journal.Pending) Execution {
	input := cmp.Or(ask.Resolved.Resolution.InputJson, ask.Parked.Pending.Action.GetInputJson(), "true")
	return Execution{Input: input, Executor: runtimev1.Executor_EXECUTOR_EXTERNAL}
}

func toolOf(ask *supervisev1.PendingAction) string {
	return cmp.Or(ask.Action.GetTool(), question.Tool)
}

// TraceAsk returns the trace of an ask, given the result that was reported for it, if any.
func TraceAsk(ask *journal.Pending, reported *runtimev1.StepFinished) *supervisev1.TurnTrace {
	action := ask.Parked.Pending
	trace := &supervisev1.TurnTrace{Agent: action.Agent, Session: action.Session, TurnId: action.TurnId, Prompt: action.Prompt}
	if action.Action == nil && reported == nil {
		return trace
	}
	step := &supervisev1.TraceStep{
		CallId: action.InputId, Tool: toolOf(action), InputJson: cmp.Or(action.Action.GetInputJson(), "{}"), Status: supervisev1.StepStatus_STEP_STATUS_PENDING,
	}
	if resolution := ask.Resolved.GetResolution(); reported != nil {
		step.Status, step.ResultJson = StatusOf(reported), reported.ResultJson
	} else if resolution != nil && resolution.Decision != supervisev1.DecisionKind_DECISION_KIND_APPROVE {
		step.Status, step.ResultJson = supervisev1.StepStatus_STEP_STATUS_ERROR, string(exactjson.Error(journal.Refusal(resolution)))
	}
	trace.Steps = append(trace.Steps, step)
	return trace
}
