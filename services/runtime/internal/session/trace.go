package session

import (
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// Tracer folds a session's entries into the trace of one turn.
type Tracer struct {
	Trace *supervisev1.TurnTrace
	steps map[string]*supervisev1.TraceStep
}

// NewTracer returns the empty trace of a turn.
func NewTracer(key journal.Key, turnID string) *Tracer {
	return &Tracer{&supervisev1.TurnTrace{Agent: key.Agent, Session: key.Session, TurnId: turnID}, map[string]*supervisev1.TraceStep{}}
}

// Add folds in the next entry.
func (t *Tracer) Add(entry *runtimev1.Entry) {
	for _, event := range entry.Events {
		if submitted := event.GetTurnSubmitted(); submitted.GetTurnId() == t.Trace.TurnId {
			t.Trace.Prompt, t.Trace.By = submitted.Text, submitted.By
		}
		if reply := event.GetModelReplied(); reply.GetTurnId() == t.Trace.TurnId {
			t.addReply(reply)
		}
		if finished := event.GetStepFinished(); t.steps[finished.GetStepId()] != nil {
			step := t.steps[finished.StepId]
			step.Status, step.ResultJson = StatusOf(finished), finished.ResultJson
		}
	}
}

func (t *Tracer) addReply(reply *runtimev1.ModelReplied) {
	if reply.Text != "" {
		t.Trace.Text = reply.Text
	}
	for _, call := range reply.Calls {
		step := &supervisev1.TraceStep{CallId: call.StepId, Tool: call.Tool, InputJson: call.InputJson, Status: supervisev1.StepStatus_STEP_STATUS_PENDING}
		t.steps[call.StepId] = step
		t.Trace.Steps = append(t.Trace.Steps, step)
	}
}

// StatusOf maps an outcome to the contract's closed set.
func StatusOf(finished *runtimev1.StepFinished) supervisev1.StepStatus {
	if finished.Outcome == runtimev1.StepOutcome_STEP_OUTCOME_DONE {
		return supervisev1.StepStatus_STEP_STATUS_DONE
	}
	return supervisev1.StepStatus_STEP_STATUS_ERROR
}
