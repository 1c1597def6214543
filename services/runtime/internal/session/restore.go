package session

import (
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

const mayHaveRun = "it came back from a backup and may have run since, so it was not run again"

// Supersede ends all that a restored session had yet to do. approved lists its asks that could still be claimed.
// What was free to run gets an unknown outcome, since the history that would tell is lost.
func Supersede(tx *journal.Tx, approved []*journal.Pending) {
	const unknown = runtimev1.StepOutcome_STEP_OUTCOME_UNKNOWN
	result := string(exactjson.Error("outcome unknown: " + mayHaveRun))
	for _, step := range slices.Clone(tx.Session.Turn.GetSteps()) {
		if step.Phase == runtimev1.Phase_PHASE_PERMITTED || step.Phase == runtimev1.Phase_PHASE_BEGUN {
			tx.Emit(finishing(tx, step, unknown, result))
		}
		// A sub-agent that its parent's end cancelled would have its approved steps recorded as never run.
		if step.Phase == runtimev1.Phase_PHASE_DELEGATED {
			tx.Then(childOf(tx, step), func(tx *journal.Tx) error {
				Supersede(tx, nil)
				return nil
			})
		}
	}
	for _, ask := range approved {
		action := ask.Parked.Pending
		tx.Emit(&runtimev1.StepFinished{
			TurnId: action.TurnId, StepId: action.InputId, PendingId: action.Id, Tool: toolOf(action),
			Outcome: unknown, ResultJson: result, Executor: runtimev1.Executor_EXECUTOR_EXTERNAL,
		})
	}
	ending := Failed(mayHaveRun)
	EndAll(tx, ending)
	RetireAsks(tx, ending)
}
