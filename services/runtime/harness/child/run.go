package child

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// stragglerWait is how long commands get to report after the model has finished. A program can tell the model
// of a command's end a little before it tells us.
const stragglerWait = 2 * time.Second

// Run is one call of a harness's Run. All of it belongs to one goroutine.
type Run struct {
	// Options has the session's model, if it has one.
	Options
	Turn harness.Turn
	Info harness.TurnInfo
	// Cwd is where the session works, and Home is a folder for the conversation's settings and history.
	Cwd, Home string
	// ModelKey stands in for the provider's key.
	ModelKey string
	Peer     *Peer
	// Thread is the program's name for the conversation. It is empty until a new one is opened.
	Thread string
	// Steps have no result yet.
	Steps []*Step

	// Tools are those of the MCP servers that have started.
	Tools []Tool

	mcp     relay
	memory  memory
	decided chan decision
	mask    *strings.Replacer
	// briefed is set once the model has the prompt, or knows why it is being resumed.
	briefed bool
	// letters are on their way to the model.
	letters []*Letter
}

// memory is what a session keeps between runs, through Turn.Save.
type memory struct {
	Program string `json:"program"`
	Thread  string `json:"thread"`
	Cwd     string `json:"cwd,omitempty"`
	// Turn is the last turn whose prompt the thread holds.
	Turn string `json:"turn"`
}

// Step is an engine step, and what the program is doing about it.
type Step struct {
	harness.Step
	// Request is the message that the program is waiting to have answered. Without one the step is loose: its
	// request died with a process, was withdrawn, or never existed, and the model must be told in words.
	Request *Message
	// ItemID is the program's name for the call.
	ItemID string
	// Parked marks a step that this run has waited for a person on.
	Parked bool
	Output *harness.Output
	told   bool
	// expected marks an MCP call that the program has been allowed to make, and caller is one that it has made.
	expected bool
	caller   *caller
}

// Underway reports whether the step is an MCP call that is on its way to Reins, or waits there.
func (s *Step) Underway() bool { return s.expected || s.caller != nil }

// Withdraw notes that the program has given the call up, or is done with it.
func (s *Step) Withdraw() { s.Request, s.ItemID, s.expected = nil, "", false }

func newStep(open harness.Step) *Step { return &Step{Step: open, Output: harness.NewOutput(MaxOutput)} }

type decision struct {
	step harness.Step
	err  error
}

func newRun(turn harness.Turn, options Options, program string) (*Run, error) {
	r := &Run{Options: options, Turn: turn, Info: turn.Info(), memory: memory{Program: program}, decided: make(chan decision)}
	if r.Info.Saved != "" && (json.Unmarshal([]byte(r.Info.Saved), &r.memory) != nil || r.memory.Program != program) {
		return nil, fmt.Errorf("this session was not started by %s; reset it", program)
	}
	r.Thread = r.memory.Thread
	for _, open := range turn.Steps() {
		r.Steps = append(r.Steps, newStep(open))
	}
	return r, r.applySettings()
}

// converse returns when the model is idle and there is nothing more to tell it.
func (r *Run) converse(ctx context.Context, protocol Protocol) error {
	var stragglers <-chan time.Time
	for {
		if err := r.answerCallers(ctx); err != nil {
			return err
		}
		notes, changed := r.Turn.Notes()
		switch working, err := protocol.Advance(ctx, notes); {
		case err != nil:
			return err
		case working, r.Find(func(s *Step) bool { return s.State == harness.StepBegun && s.IsMCP() }) != nil:
			stragglers = nil // An MCP call is Reins's own, and has the plan's time limit.
		case !r.Has(harness.StepBegun):
			return nil
		case stragglers == nil:
			stragglers = time.After(stragglerWait)
		}

		var m Message
		var open bool
		if len(r.Peer.backlog) > 0 {
			m, r.Peer.backlog = r.Peer.backlog[0], r.Peer.backlog[1:]
		} else {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-stragglers:
				return nil
			case <-changed:
				continue
			case d := <-r.decided:
				if d.err != nil {
					return d.err
				}
				r.Find(func(s *Step) bool { return s.ID == d.step.ID }).Step = d.step
				continue
			case event := <-r.mcp.events:
				if err := event(); err != nil {
					return err
				}
				continue
			case m, open = <-r.Peer.messages:
				if !open {
					return r.Peer.failure
				}
			}
		}
		r.Turn.Raw(jsontext.Value(r.mask.Replace(string(exactjson.Encode(m)))))
		if err := protocol.Handle(ctx, m); err != nil {
			return err
		}
	}
}

// conclude says how the run ends, once the process is gone. err is what ended the conversation.
func (r *Run) conclude(ctx context.Context, err error) error {
	waiting := r.Find(func(s *Step) bool { return s.Parked && s.State != harness.StepBegun }) != nil
	if errors.Is(err, errExited) && waiting && !r.Has(harness.StepBegun) {
		return harness.ErrParked
	}
	for _, s := range r.Steps {
		if s.State == harness.StepBegun {
			cutOff := harness.Result{Failed: true, Unknown: true, Output: exactjson.Encode(map[string]string{
				"error":  "outcome unknown: the call was still running when " + r.memory.Program + " stopped",
				"output": s.Output.String(),
			})}
			if failure := r.Turn.Finish(ctx, s.ID, cutOff); failure != nil {
				return errors.Join(err, failure)
			}
		}
	}
	if err == nil && waiting {
		return harness.ErrParked
	}
	return err
}

// Propose records a call, and starts waiting for its decision if it parks.
func (r *Run) Propose(ctx context.Context, text string, call harness.Call) (*Step, error) {
	recorded, err := r.Turn.Reply(ctx, Clip(text), refuseIfTooLarge(call))
	if err != nil {
		return nil, err
	}
	s := r.Find(func(s *Step) bool { return s.ID == recorded[0].ID })
	if s == nil {
		s = newStep(recorded[0])
		r.Steps = append(r.Steps, s)
	}
	s.Step, s.told = recorded[0], false
	if s.State == harness.StepPending {
		s.Parked = true
		go func() {
			decided, err := r.Turn.Await(ctx, recorded[0].ID)
			select {
			case r.decided <- decision{decided, err}:
			case <-ctx.Done():
			}
		}()
	}
	return s, nil
}

// Permit must succeed before the program is told that a step may run. An MCP call begins only when it reaches Reins.
func (r *Run) Permit(ctx context.Context, s *Step) error {
	if s.expected = s.IsMCP(); s.expected {
		return nil
	}
	return r.begin(ctx, s)
}

func (r *Run) begin(ctx context.Context, s *Step) error {
	if err := r.Turn.Begin(ctx, s.ID); err != nil {
		return err
	}
	s.State = harness.StepBegun
	return nil
}

// Finish records a step's result.
func (r *Run) Finish(ctx context.Context, s *Step, result harness.Result) error {
	r.Steps = slices.DeleteFunc(r.Steps, func(other *Step) bool { return other == s })
	return r.Turn.Finish(ctx, s.ID, result)
}

// Find returns the oldest open step that matches, or nil.
func (r *Run) Find(match func(*Step) bool) *Step {
	if i := slices.IndexFunc(r.Steps, match); i >= 0 {
		return r.Steps[i]
	}
	return nil
}

// Has reports whether an open step is in a state.
func (r *Run) Has(state harness.StepState) bool {
	return r.Find(func(s *Step) bool { return s.State == state }) != nil
}

// Moved reports whether the session's cwd has changed since the conversation's last turn.
func (r *Run) Moved() bool { return r.memory.Thread != "" && r.memory.Cwd != r.Info.Cwd }

// Lost forgets a conversation that the program no longer has, and returns the error that ends this turn.
func (r *Run) Lost(ctx context.Context) error {
	return errors.Join(fmt.Errorf("the conversation's history is gone from %s; the next turn starts a new one", r.memory.Program), r.Turn.Save(ctx, ""))
}

// Unasked is the error that ends a turn in which the program ran something on its own.
func (r *Run) Unasked(what string) error {
	return fmt.Errorf("the turn was stopped because %s ran something without approval: %s", r.memory.Program, Quote(strings.TrimSpace(what)))
}
