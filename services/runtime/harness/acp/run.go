package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

type object = map[string]any

// run speaks to one process. ACP cannot add to a prompt that is at work, so whatever the model must be told goes
// into a new prompt, and the old one is cancelled at a request, where it is waiting and running nothing.
type run struct {
	*child.Run
	agent    agent
	provider string
	// meta goes with the session, and preface with the next prompt.
	meta    object
	preface string
	// chooseModel says that the model is a setting of the session, where its name follows modelPrefix.
	chooseModel bool
	modelPrefix string

	// prompt is the id of the request that is at work, and letter is what it carried.
	prompt, letter string
	// interrupted says that the prompt has been cancelled, and refused that one of its calls has.
	interrupted, refused bool
	said                 *harness.Output
	// results are those of the prompt's latest calls, if the program may drop them.
	results []string
	calls   map[string]*toolCall
}

func (r *run) Advance(ctx context.Context, notes []harness.Note) (bool, error) {
	if r.prompt != "" {
		return true, r.answerDecided(ctx)
	}
	l := r.Compose(notes)
	if l == nil {
		return false, nil
	}
	parts := slices.Concat([]string{r.preface}, r.results, []string{l.Text})
	if l.Resumes {
		// A program that is killed can lose the end of its history.
		parts = append(parts, "[Reins] The request was:\n"+r.Info.Prompt)
	}
	text := strings.TrimSpace(strings.Join(parts, "\n\n"))
	if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "$") {
		text = "[Reins] The user says:\n" + text // The program would take it for a command of its own.
	}
	r.prompt = r.Peer.Ask(sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: sdk.SessionId(r.Thread), Prompt: []sdk.ContentBlock{sdk.TextBlock(text)}})
	r.letter, r.preface, r.interrupted, r.refused, r.said = l.ID, "", false, false, harness.NewOutput(child.MaxOutput)
	r.results = nil
	r.Sent(l)
	return true, nil
}

func (r *run) Handle(ctx context.Context, m child.Message) error {
	switch {
	case m.Method == sdk.ClientMethodSessionUpdate:
		return r.onUpdate(ctx, m.Params)
	case m.Method == sdk.ClientMethodSessionRequestPermission && m.ID != nil:
		return r.onRequest(ctx, m)
	case m.Method != "" && m.ID != nil:
		r.Peer.Disallow(m)
	case m.Method == "" && r.prompt != "" && string(m.ID) == r.prompt:
		return r.onPromptEnded(ctx, m)
	}
	return nil
}

// heard is for each sign that the model has gone on from the prompt.
func (r *run) heard(ctx context.Context) error {
	r.Arrived(r.letter)
	return r.Confirm(ctx)
}

// takeSaid returns what the model has said since its last call.
func (r *run) takeSaid() string {
	text := r.said.String()
	r.said = harness.NewOutput(child.MaxOutput)
	return strings.ToValidUTF8(text, "\uFFFD")
}

// interrupt ends the prompt at a request. The request is answered last: Gemini CLI forgets the whole prompt if
// the cancel finds it calling its model.
func (r *run) interrupt(request child.Message) error {
	r.interrupted = true
	r.Peer.Notify(sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: sdk.SessionId(r.Thread)})
	err := r.ping()
	r.answer(request, "") // After a cancel the protocol allows no other outcome.
	return err
}

// ping returns once the program has read all that was sent before.
func (r *run) ping() error {
	err := r.Peer.Call("_reins/ping", object{}, nil)
	if _, alive := errors.AsType[*child.Refusal](err); alive {
		return nil
	}
	return err
}

func (r *run) onPromptEnded(ctx context.Context, m child.Message) error {
	r.prompt = ""
	var ended sdk.PromptResponse
	var err error
	if m.Error != nil {
		err = m.Error
	} else if err = child.Decode(m.Result, &ended); err == nil {
		r.Arrived(r.letter)
	}
	if failure := r.Idle(ctx); failure != nil || r.interrupted {
		return failure
	}
	r.results = nil
	if text := r.takeSaid(); text != "" {
		if _, failure := r.Turn.Reply(ctx, text); failure != nil {
			return errors.Join(err, failure)
		}
	}
	switch {
	case err != nil:
		return fmt.Errorf("the turn failed in %s: %w", r.agent.name, err)
	case ended.StopReason == sdk.StopReasonEndTurn, ended.StopReason == sdk.StopReasonCancelled && r.refused:
		return nil
	}
	return fmt.Errorf("%s stopped early: %s", r.agent.name, child.Quote(string(ended.StopReason)))
}
