// Package codex drives OpenAI's Codex, as `codex app-server`, inside an agent's sandbox.
package codex

import (
	"context"
	"errors"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Options configures the harness of one agent.
type Options struct {
	child.Options
	// UseLogin places the user's saved Codex login inside the sandbox, instead of using the proxy's key.
	UseLogin bool
}

// New returns the harness. It starts no process.
func New(options Options) (harness.Harness, error) {
	prepare := func(ctx context.Context, shared *child.Run) (sandbox.Command, child.Protocol, error) {
		r := &run{Run: shared}
		command, err := locate(options.Command)
		if err == nil {
			err = r.prepareHome(ctx, options, &command)
		}
		return command, r, err
	}
	return child.New(options.Options, child.Program{Name: "Codex", Prepare: prepare})
}

type run struct {
	*child.Run
	// active is the Codex turn in progress. One Reins turn may take several.
	active string
	// started holds the items that have yet to ask for approval.
	started []item
}

func (r *run) Advance(ctx context.Context, notes []harness.Note) (bool, error) {
	// The note goes first, so that the model gets it together with the rejection that it explains.
	err := r.tell(r.Compose(notes))
	if err == nil {
		err = r.answerDecided(ctx)
	}
	return r.active != "", err
}

// tell sends a letter as a steer if the model is working, or else as a new Codex turn.
func (r *run) tell(l *child.Letter) error {
	if l == nil {
		return nil
	}
	params := object{"threadId": r.Thread, "clientUserMessageId": l.ID, "input": []object{{"type": "text", "text": l.Text}}}
	if r.active == "" {
		var started struct {
			Turn codexTurn `json:"turn"`
		}
		if err := r.Peer.Call("turn/start", params, &started); err != nil {
			return err
		}
		r.active = started.Turn.ID
	} else {
		params["expectedTurnId"] = r.active
		if err := r.Peer.Call("turn/steer", params, nil); err != nil {
			if _, refused := errors.AsType[*child.Refusal](err); refused {
				return nil // The Codex turn is just starting or ending. Its next message brings another try.
			}
			return err
		}
	}
	r.Sent(l)
	return nil
}
