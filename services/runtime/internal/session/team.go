package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// Delegate spends a step's permission on a sub-agent's turn, in a new session. The child keeps its parent's plan,
// workspace and origin, and so its answerers. The parent has no owner until the child has answered.
func Delegate(tx *journal.Tx, stepID string, run Execution, subagent string, task *runtimev1.TurnSubmitted) error {
	parent := tx.Session.Turn
	if journal.Step(parent, stepID).GetPhase() != runtimev1.Phase_PHASE_PERMITTED {
		return ErrNotPermitted
	}
	child := tx.Key
	if child.Session = tx.Key.Session + ":" + ids.New("sub"); len(child.Session) > limits.Name {
		child.Session = ids.New("sub")
	}
	tx.Emit(&runtimev1.Delegated{TurnId: parent.Id, StepId: stepID, Subagent: subagent, ChildSession: child.Session, InputSha256: run.hash()})
	task.Lineage = &runtimev1.Lineage{
		Parent:    &supervisev1.Parent{Session: tx.Key.Session, TurnId: parent.Id, CallId: stepID, Subagent: subagent},
		Subagents: append(slices.Clone(parent.Lineage.GetSubagents()), subagent),
		Meter:     parent.Meter,
	}
	tx.Then(child, func(tx *journal.Tx) error {
		tx.Emit(task)
		tx.Emit(&runtimev1.TurnStarted{
			TurnId: task.TurnId, Submitted: tx.Position, Lineage: task.Lineage,
			Plan: parent.Plan, Instance: parent.Instance, Home: parent.Home, Settings: parent.Settings,
		})
		return nil
	})
	return nil
}

// onParent runs a command on the step that waits for a sub-agent's turn, if it still does.
func onParent(tx *journal.Tx, command func(*journal.Tx, *runtimev1.StepState)) {
	parent := tx.Session.Turn.GetLineage().GetParent()
	if parent == nil {
		return
	}
	tx.Then(journal.Key{Tenant: tx.Key.Tenant, Agent: tx.Key.Agent, Session: parent.Session}, func(tx *journal.Tx) error {
		if step := journal.Step(tx.Session.Turn, parent.CallId); step.GetPhase() == runtimev1.Phase_PHASE_DELEGATED {
			command(tx, step)
		}
		return nil
	})
}

// Settle tells a sub-agent's parent what the sub-agent waits on, whenever a command has changed that.
func Settle(tx *journal.Tx, before *runtimev1.SessionState) {
	if tx.Session.GetTurn().GetLineage().GetParent() == nil {
		return
	}
	now := waitingOn(tx.Session.Turn)
	if slices.Equal(now, waitingOn(before.GetTurn())) {
		return
	}
	onParent(tx, func(tx *journal.Tx, step *runtimev1.StepState) {
		added := slices.DeleteFunc(slices.Clone(now), func(id string) bool { return slices.Contains(step.ChildPendingIds, id) })
		tx.Emit(&runtimev1.DelegateWaiting{TurnId: tx.Session.Turn.Id, StepId: step.Id, PendingIds: now, NewPendingIds: added})
	})
}

func waitingOn(turn *runtimev1.TurnState) []string {
	if !journal.WaitsForPerson(turn) {
		return nil
	}
	return journal.AllPendingIDs(turn)
}

// answerParent makes the end of a sub-agent's turn the result of the step that waits for it.
func answerParent(tx *journal.Tx, ended *runtimev1.TurnEnded) {
	meter := tx.Session.Turn.Meter
	onParent(tx, func(tx *journal.Tx, step *runtimev1.StepState) {
		failed := ended.Status != runtimev1.TurnStatus_TURN_STATUS_COMPLETED
		result := exactjson.Error("the sub-agent did not finish: " + ended.Error)
		if !failed {
			var words *runtimev1.Entry
			if ended.LastWords != 0 {
				words = tx.Entry(ended.LastWords)
			}
			result = exactjson.Encode(map[string]string{"text": journal.First(words, (*runtimev1.Event).GetModelReplied).GetText()})
		}
		text := string(result)
		if step.Resolved != 0 {
			if edit := journal.ResolvedIn(tx.Entry(step.Resolved), step.PendingId).GetResolution(); edit.GetInputJson() != "" {
				text = Edited(edit, text, failed)
			}
		}
		tx.Emit(finishing(tx, step, Outcome(failed), text))
		takeBack(tx, meter, ended.Breach)
	})
}

func childOf(tx *journal.Tx, step *runtimev1.StepState) journal.Key {
	return journal.Key{Tenant: tx.Key.Tenant, Agent: tx.Key.Agent, Session: step.ChildSession}
}

// endChild ends the sub-agent that a step waits for, if it waits for one.
func endChild(tx *journal.Tx, step *runtimev1.StepState, ending Ending) {
	if step.Phase != runtimev1.Phase_PHASE_DELEGATED {
		return
	}
	ending.Status, ending.Error = runtimev1.TurnStatus_TURN_STATUS_CANCELLED, cmp.Or(ending.Error, "its parent's turn ended")
	stepID := step.Id
	tx.Then(childOf(tx, step), func(tx *journal.Tx) error {
		if tx.Session.Turn.GetLineage().GetParent().GetCallId() == stepID {
			End(tx, ending)
		}
		return nil
	})
}

// maxHandoffs stops agents that pass a conversation round in a circle.
const maxHandoffs = 10

// ErrTooManyHandoffs refuses one handoff too many.
var ErrTooManyHandoffs = errors.New("this conversation has been handed off too often; answer it here")

// HandOff completes a turn, and submits one to another agent's session of the same id.
func HandOff(tx *journal.Tx, stepID string, run Execution, agent string, next *runtimev1.TurnSubmitted, budget *runtimev1.Usage) error {
	next.Lineage = &runtimev1.Lineage{Handoffs: tx.Session.Turn.Lineage.GetHandoffs() + 1, Meter: handedOn(tx.Session.Turn.Meter, budget)}
	if next.Lineage.Handoffs > maxHandoffs {
		return ErrTooManyHandoffs
	}
	if err := Finish(tx, stepID, run, Outcome(false), string(exactjson.Encode(map[string]string{"handedOffTo": agent}))); err != nil {
		return err
	}
	ending := Completed()
	ending.Handoff = &runtimev1.Handoff{Agent: agent, TurnId: next.TurnId}
	End(tx, ending)
	tx.Then(journal.Key{Tenant: tx.Key.Tenant, Agent: agent, Session: tx.Key.Session}, func(tx *journal.Tx) error {
		if err := Submit(tx, next, false); err != nil {
			tx.Emit(next)
			tx.Emit(Failed("the handoff was not taken: " + err.Error()).of(next.TurnId))
		}
		return nil
	})
	return nil
}

// Terminate ends a turn for a tool's failure, without another model call.
func Terminate(tx *journal.Tx, stepID, tool, kind string) {
	tx.Emit(&runtimev1.ToolErrorTerminal{TurnId: tx.Session.Turn.Id, StepId: stepID, Tool: tool, ErrorKind: kind})
	End(tx, Failed(fmt.Sprintf("%s failed with an error of kind %s, which the plan's tools.terminateOn lists", tool, kind)))
}
