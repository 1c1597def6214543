package codex

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

const resumed = `[Reins] Your work on the last request was paused and is now resumed. Nobody cancelled it. ` +
	`A call that shows as "aborted" was only cut short by the pause; if it was a script or one of a batch, ` +
	`its earlier parts may have run, so do not repeat those blindly. Carry on, and end with your full answer.`

// letter is a user message for the model. Codex holds one in memory until its next model call, so what a
// letter carries counts as delivered only when the model has gone on from it.
type letter struct {
	id      string
	notes   int
	steps   []*step
	arrived bool
}

// tell sends the model whatever it has not heard: as a steer if it is working, or else as a new Codex turn.
func (r *run) tell(notes []harness.Note) error {
	for _, sent := range r.letters {
		notes = notes[min(sent.notes, len(notes)):]
	}
	l := &letter{notes: len(notes)}
	var parts []string
	if !r.briefed {
		parts = r.briefing()
	}
	for _, s := range r.steps {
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

	l.id = rand.Text()
	params := object{
		"threadId":            r.thread,
		"clientUserMessageId": l.id,
		"input":               []object{{"type": "text", "text": strings.Join(parts, "\n\n")}},
	}
	if r.active == "" {
		var started struct{ Turn codexTurn }
		if err := r.server.call("turn/start", params, &started); err != nil {
			return err
		}
		r.active = started.Turn.ID
	} else {
		params["expectedTurnId"] = r.active
		if err := r.server.call("turn/steer", params, nil); err != nil {
			if _, refused := errors.AsType[*rpcError](err); refused {
				return nil // The Codex turn is just starting or ending. Its next message brings another try.
			}
			return err
		}
	}
	r.briefed, r.letters = true, append(r.letters, l)
	for _, s := range l.steps {
		s.told = true
	}
	return nil
}

func (r *run) briefing() []string {
	parts := []string{resumed}
	switch {
	case r.memory.Turn == r.info.TurnID:
	case r.info.By != "":
		parts = []string{fmt.Sprintf("[Reins] This turn was started by %s, not by the user.", r.info.By), r.info.Prompt}
	default:
		parts = []string{r.info.Prompt}
	}
	for _, cut := range r.info.Interrupted {
		parts = append(parts, "[Reins] This call was cut off while it ran, so its outcome is unknown. Check before you repeat it: "+quote(cut))
	}
	return parts
}

// news is what the model must be told about a step, beyond what an answer to Codex's request says.
func news(s *step) string {
	switch {
	case s.State == harness.StepRefused:
		return fmt.Sprintf("[Reins] This call was refused and did not run (%s): %s", s.Refusal, quote(s.Step))
	case s.State != harness.StepPermitted || s.request != nil:
		return ""
	case s.Tool == askUser:
		return fmt.Sprintf("[Reins] You asked: %s\nThe answer is: %s", s.Input, s.Answer)
	case s.parked:
		return "" // Codex withdrew the request. The approval becomes a grant in the next run.
	default:
		return "[Reins] This call is approved but has not run. Make exactly the same call again now; " +
			"anything different needs a new approval: " + quote(s.Step)
	}
}

func quote(s harness.Step) string { return s.Tool + " " + clipTo(string(s.Input), maxQuote) }

func noteText(note harness.Note) string {
	if note.StepID != "" {
		return fmt.Sprintf("[Reins] %s rejected the call, with this note:\n%s", note.By, note.Text)
	}
	return fmt.Sprintf("[Reins] A message from %s:\n%s", note.By, note.Text)
}

func (r *run) arrived(id string) {
	if i := slices.IndexFunc(r.letters, func(l *letter) bool { return l.id == id }); i >= 0 {
		r.letters[i].arrived = true
	}
}

// confirm records the letters that have arrived as delivered. Call it when Codex has moved on from them.
func (r *run) confirm(ctx context.Context) error {
	for len(r.letters) > 0 && r.letters[0].arrived {
		l := r.letters[0]
		r.letters = r.letters[1:]
		// Codex cannot resume a thread that has no history yet, so the thread is not saved any earlier.
		if now := (memory{Thread: r.thread, Turn: r.info.TurnID}); now != r.memory {
			if err := r.turn.Save(ctx, string(exactjson.Encode(now))); err != nil {
				return err
			}
			r.memory = now
		}
		for _, s := range l.steps {
			if err := r.settle(ctx, s); err != nil {
				return err
			}
		}
		if l.notes > 0 {
			if err := r.turn.Delivered(ctx, l.notes); err != nil {
				return err
			}
		}
	}
	return nil
}

// settle finishes a step that needed nothing but telling. A grant stays open for the model to use.
func (r *run) settle(ctx context.Context, s *step) error {
	switch {
	case s.State == harness.StepRefused:
		return r.finish(ctx, s, harness.Result{})
	case s.State == harness.StepPermitted && s.Tool == askUser:
		if err := r.turn.Begin(ctx, s.ID); err != nil {
			return err
		}
		return r.finish(ctx, s, answered(s.Step))
	}
	return nil
}

// recall takes back the letters that a Codex turn ended without reading, so that they are sent again.
func (r *run) recall() {
	for _, l := range r.letters {
		for _, s := range l.steps {
			s.told = false
		}
	}
	r.letters = nil
}
