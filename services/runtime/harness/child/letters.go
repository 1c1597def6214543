package child

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

const resumed = `[Reins] Your work on the last request was paused and is now resumed. Nobody cancelled it. ` +
	`A call that shows as aborted, failed or interrupted was only cut short by the pause; if it was a script or one of a batch, ` +
	`its earlier parts may have run, so do not repeat those blindly. Carry on, and end with your full answer.`

// Letter is a user message for the model. A program holds one in memory until its next model call, so what a
// letter carries counts as delivered only when the model has gone on from it.
type Letter struct {
	ID, Text string
	// Resumes says that this is a new process's first letter in a turn that an earlier one began.
	Resumes bool

	notes   int
	steps   []*Step
	arrived bool
}

// Compose returns whatever the model has not heard, or nil. Call Sent if the program takes it.
func (r *Run) Compose(notes []harness.Note) *Letter {
	for _, sent := range r.letters {
		notes = notes[min(sent.notes, len(notes)):]
	}
	l := &Letter{notes: len(notes)}
	var parts []string
	if !r.briefed {
		l.Resumes = r.memory.Turn == r.Info.TurnID
		parts = r.briefing(l.Resumes)
	}
	for _, s := range r.Steps {
		if text := news(s); text != "" && !s.told {
			parts, l.steps = append(parts, text), append(l.steps, s)
		}
	}
	for _, note := range notes {
		parts = append(parts, noteText(note))
	}
	if len(parts) == 0 {
		return nil
	}
	l.ID, l.Text = rand.Text(), strings.Join(parts, "\n\n")
	return l
}

// Sent keeps what a letter says out of later ones.
func (r *Run) Sent(l *Letter) {
	r.briefed, r.letters = true, append(r.letters, l)
	for _, s := range l.steps {
		s.told = true
	}
}

func (r *Run) briefing(resumes bool) []string {
	parts := []string{resumed}
	switch {
	case resumes:
	case r.Info.By != "":
		parts = []string{fmt.Sprintf("[Reins] This turn was started by %s, not by the user.", r.Info.By), r.Info.Prompt}
	default:
		parts = []string{r.Info.Prompt}
	}
	for _, cut := range r.Info.Interrupted {
		parts = append(parts, "[Reins] This call was cut off while it ran, so its outcome is unknown. Check before you repeat it: "+quoteStep(cut))
	}
	return parts
}

// news is what the model must be told about a step, beyond what an answer to the program's request says.
func news(s *Step) string {
	switch {
	case s.State == harness.StepRefused:
		return fmt.Sprintf("[Reins] This call was refused and did not run (%s): %s", s.Refusal, quoteStep(s.Step))
	case s.State != harness.StepPermitted || s.Request != nil || s.Underway():
		return ""
	case s.Tool == AskUser:
		return fmt.Sprintf("[Reins] You asked: %s\nThe answer is: %s", s.Input, s.Answer)
	case s.Parked:
		return "" // The program withdrew the request. The approval becomes a grant in the next run.
	default:
		return "[Reins] This call is approved but has not run. Make exactly the same call again now; " +
			"anything different needs a new approval: " + quoteStep(s.Step)
	}
}

func quoteStep(s harness.Step) string { return s.Tool + " " + Quote(string(s.Input)) }

func noteText(note harness.Note) string {
	if note.StepID != "" {
		return fmt.Sprintf("[Reins] %s rejected the call, with this note:\n%s", note.By, note.Text)
	}
	return fmt.Sprintf("[Reins] A message from %s:\n%s", note.By, note.Text)
}

// Arrived notes that the program has put a letter before the model.
func (r *Run) Arrived(id string) {
	if i := slices.IndexFunc(r.letters, func(l *Letter) bool { return l.ID == id }); i >= 0 {
		r.letters[i].arrived = true
	}
}

// Confirm records the letters that have arrived as delivered. Call it when the model has moved on from them.
func (r *Run) Confirm(ctx context.Context) error {
	for len(r.letters) > 0 && r.letters[0].arrived {
		l := r.letters[0]
		r.letters = r.letters[1:]
		// A thread that has no history yet cannot be resumed, so it is not saved any earlier.
		if now := (memory{Program: r.memory.Program, Thread: r.Thread, Cwd: r.Info.Cwd, Turn: r.Info.TurnID}); now != r.memory {
			if err := r.Turn.Save(ctx, string(exactjson.Encode(now))); err != nil {
				return err
			}
			r.memory = now
		}
		for _, s := range l.steps {
			if err := r.Settle(ctx, s); err != nil {
				return err
			}
		}
		if l.notes > 0 {
			if err := r.Turn.Delivered(ctx, l.notes); err != nil {
				return err
			}
		}
	}
	return nil
}

// Settle finishes a step that needed nothing but telling. A grant stays open for the model to use.
func (r *Run) Settle(ctx context.Context, s *Step) error {
	switch {
	case s.State == harness.StepRefused:
		return r.Finish(ctx, s, harness.Result{})
	case s.State == harness.StepPermitted && s.Tool == AskUser:
		if err := r.begin(ctx, s); err != nil {
			return err
		}
		return r.Finish(ctx, s, Answered(s.Step))
	}
	return nil
}

// Idle is for the end of the program's own turn: its requests are void, and unread letters are to be sent again.
func (r *Run) Idle(ctx context.Context) error {
	err := r.Confirm(ctx)
	for _, l := range r.letters {
		for _, s := range l.steps {
			s.told = false
		}
	}
	r.letters = nil
	for _, s := range r.Steps {
		s.Request, s.expected = nil, false
	}
	return err
}
