package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// view is a turn's state at one position, with the content that the state refers to. It never changes.
type view struct {
	session *runtimev1.SessionState
	steps   []harness.Step
	notes   []harness.Note
	// edits holds, by step, the approvals that changed an input.
	edits   map[string]*supervisev1.Resolution
	entries map[int64]*runtimev1.Entry
	// outdated is closed when a newer view takes its place.
	outdated chan struct{}
}

var stepStates = map[runtimev1.Phase]harness.StepState{
	runtimev1.Phase_PHASE_PENDING:   harness.StepPending,
	runtimev1.Phase_PHASE_PERMITTED: harness.StepPermitted,
	runtimev1.Phase_PHASE_REFUSED:   harness.StepRefused,
	runtimev1.Phase_PHASE_DELEGATED: harness.StepPending,
	runtimev1.Phase_PHASE_BEGUN:     harness.StepBegun,
}

// look brings the view up to a state. It fails with errFenced if the turn is no longer the run's.
func (r *run) look(ctx context.Context, state *runtimev1.SessionState) error {
	r.viewing.Lock()
	defer r.viewing.Unlock()
	old := r.view.Load()
	if old != nil && old.session.Last >= state.Last {
		return nil
	}
	if !r.owns(state) {
		return errFenced
	}
	next := &view{session: state, entries: map[int64]*runtimev1.Entry{}, outdated: make(chan struct{})}
	positions := append([]int64(nil), state.Turn.Notes...)
	for _, step := range state.Turn.Steps {
		positions = append(positions, step.Called, cmp.Or(step.Resolved, step.Called))
	}
	for _, position := range positions {
		entry := next.entries[position]
		if entry == nil && old != nil {
			entry = old.entries[position]
		}
		if entry == nil {
			var err error
			if entry, err = r.Journal.Entry(ctx, position); err != nil {
				return err
			}
		}
		next.entries[position] = entry
	}
	next.addSteps(state.Turn.Steps)
	for _, position := range state.Turn.Notes {
		next.addNote(next.entries[position])
	}
	r.view.Store(next)
	if old != nil {
		close(old.outdated)
	}
	return nil
}

// addSteps passes once over each reply's calls, since the open steps are in the same order.
func (v *view) addSteps(steps []*runtimev1.StepState) {
	v.steps = make([]harness.Step, 0, len(steps))
	var calls []*runtimev1.Call
	for i, state := range steps {
		if i == 0 || state.Called != steps[i-1].Called {
			calls = journal.First(v.entries[state.Called], (*runtimev1.Event).GetModelReplied).GetCalls()
		}
		var call *runtimev1.Call
		if at := slices.IndexFunc(calls, func(call *runtimev1.Call) bool { return call.StepId == state.Id }); at >= 0 {
			call, calls = calls[at], calls[at+1:]
		}
		v.addStep(state, call)
	}
}

func (v *view) addStep(state *runtimev1.StepState, call *runtimev1.Call) {
	step := harness.Step{
		ID: state.Id, Tool: state.Tool, State: stepStates[state.Phase], Refusal: state.Refusal, Input: json.RawMessage(call.GetInputJson()), Basis: call.GetBasis(),
	}
	if state.Resolved != 0 && state.Phase != runtimev1.Phase_PHASE_REFUSED {
		approval := journal.ResolvedIn(v.entries[state.Resolved], state.PendingId).GetResolution()
		if state.Question {
			step.Answer = json.RawMessage(cmp.Or(approval.InputJson, "true"))
		} else if approval.InputJson != "" {
			step.Input = json.RawMessage(approval.InputJson)
			if v.edits == nil {
				v.edits = map[string]*supervisev1.Resolution{}
			}
			v.edits[step.ID] = approval
		}
	}
	v.steps = append(v.steps, step)
}

func (v *view) addNote(entry *runtimev1.Entry) {
	if steered := journal.First(entry, (*runtimev1.Event).GetSteered); steered != nil {
		v.notes = append(v.notes, harness.Note{By: steered.By, Text: steered.Text})
		return
	}
	rejection := journal.First(entry, (*runtimev1.Event).GetResolved)
	v.notes = append(v.notes, harness.Note{By: rejection.Resolution.By, Text: rejection.Resolution.Note, StepID: rejection.StepId})
}

func (v *view) step(id string) (harness.Step, bool) {
	for _, step := range v.steps {
		if step.ID == id {
			return step, true
		}
	}
	return harness.Step{}, false
}
