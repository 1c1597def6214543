package codex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// stragglerWait is how long commands get to report after the model has finished. Codex can tell the model
// of a command's end a little before it tells us.
const stragglerWait = 2 * time.Second

// run is one call of Run. All of it belongs to one goroutine.
type run struct {
	turn   harness.Turn
	info   harness.TurnInfo
	server *server
	memory memory
	thread string
	// active is the Codex turn in progress. One Reins turn may take several.
	active string
	// steps have no result yet.
	steps   []*step
	decided chan decision
	// started holds the items that have yet to ask for approval.
	started []item
	// briefed is set once the model has the prompt, or knows why it is being resumed.
	briefed bool
	// letters are on their way to the model.
	letters []*letter
}

// step is an engine step, and what Codex is doing about it.
type step struct {
	harness.Step
	// request is the message that Codex is waiting to have answered. Without one the step is loose: its
	// request died with a process, was withdrawn, or never existed, and the model must be told in words.
	request *message
	itemID  string
	// parked marks a step that this run has waited for a person on.
	parked bool
	told   bool
	output *harness.Output
}

func newStep(open harness.Step) *step {
	return &step{Step: open, output: harness.NewOutput(maxOutput)}
}

type decision struct {
	step harness.Step
	err  error
}

func newRun(turn harness.Turn) (*run, error) {
	r := &run{turn: turn, info: turn.Info(), decided: make(chan decision)}
	if r.info.Saved != "" {
		if err := json.Unmarshal([]byte(r.info.Saved), &r.memory); err != nil {
			return nil, fmt.Errorf("this session was not started by Codex; reset it: %w", err)
		}
	}
	for _, open := range turn.Steps() {
		r.steps = append(r.steps, newStep(open))
	}
	return r, nil
}

// converse returns when Codex is idle and there is nothing more to tell it.
func (r *run) converse(ctx context.Context) error {
	var stragglers <-chan time.Time
	for {
		notes, changed := r.turn.Notes()
		// The note goes first, so that the model gets it together with the rejection that it explains.
		if err := r.tell(notes); err != nil {
			return err
		}
		if err := r.answerDecided(ctx); err != nil {
			return err
		}
		switch {
		case r.active != "":
			stragglers = nil
		case !r.executing():
			return nil
		case stragglers == nil:
			stragglers = time.After(stragglerWait)
		}

		if len(r.server.backlog) > 0 {
			m := r.server.backlog[0]
			r.server.backlog = r.server.backlog[1:]
			if err := r.handle(ctx, m); err != nil {
				return err
			}
			continue
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-stragglers:
			return nil
		case <-changed:
		case d := <-r.decided:
			if d.err != nil {
				return d.err
			}
			r.find(func(s *step) bool { return s.ID == d.step.ID }).Step = d.step
		case m, open := <-r.server.messages:
			if !open {
				return r.server.failure
			}
			if err := r.handle(ctx, m); err != nil {
				return err
			}
		}
	}
}

// conclude says how the run ends, once the process is gone. err is what ended the conversation.
func (r *run) conclude(ctx context.Context, err error) error {
	waiting := r.find(func(s *step) bool { return s.parked && s.State != harness.StepBegun }) != nil
	if errors.Is(err, errExited) && waiting && !r.executing() {
		return harness.ErrParked
	}
	for _, s := range r.steps {
		if s.State == harness.StepBegun {
			if failure := r.turn.Finish(ctx, s.ID, cutOff(s)); failure != nil {
				return errors.Join(err, failure)
			}
		}
	}
	if err == nil && waiting {
		return harness.ErrParked
	}
	return err
}

// propose records a call, and starts waiting for its decision if it parks.
func (r *run) propose(ctx context.Context, text string, call harness.Call) (*step, error) {
	recorded, err := r.turn.Reply(ctx, text, bounded(call))
	if err != nil {
		return nil, err
	}
	s := r.find(func(s *step) bool { return s.ID == recorded[0].ID })
	if s == nil {
		s = newStep(recorded[0])
		r.steps = append(r.steps, s)
	}
	s.Step, s.told = recorded[0], false
	if s.State == harness.StepPending {
		s.parked = true
		go func() {
			decided, err := r.turn.Await(ctx, recorded[0].ID)
			select {
			case r.decided <- decision{decided, err}:
			case <-ctx.Done():
			}
		}()
	}
	return s, nil
}

func (r *run) finish(ctx context.Context, s *step, result harness.Result) error {
	r.steps = slices.DeleteFunc(r.steps, func(other *step) bool { return other == s })
	return r.turn.Finish(ctx, s.ID, result)
}

func (r *run) find(match func(*step) bool) *step {
	if i := slices.IndexFunc(r.steps, match); i >= 0 {
		return r.steps[i]
	}
	return nil
}

func (r *run) executing() bool {
	return r.find(func(s *step) bool { return s.State == harness.StepBegun }) != nil
}
