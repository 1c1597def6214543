package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/console"
	"github.com/reins-dev/reins/cmd/reins/internal/decision"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/question"
)

// reactionTime is how long a person may go on typing an answer to a request that someone else has just resolved.
const reactionTime = 1500 * time.Millisecond

// asker puts requests to the person at the terminal.
type asker struct {
	*call
	// env is what another shell needs in front of a command to reach this server.
	env string
	// overtaken is when a prompt was last called off.
	overtaken time.Time
}

// askIfAttended asks at the terminal, or with none says how to answer from elsewhere.
func (c *call) askIfAttended(env string) answerer {
	a := &asker{call: c, env: env}
	if console.Attended() {
		return a.ask
	}
	return func(_ context.Context, pending *supervisev1.PendingAction) error {
		sayHowToAnswer(c.out, env, pending)
		return nil
	}
}

func sayHowToAnswer(out *view.Printer, env string, pending *supervisev1.PendingAction) {
	answer := ""
	if question.Is(pending) && !question.Proposed(pending) {
		answer = ` --input '"ANSWER"'`
	}
	out.Say(view.Plain, "Waiting for a decision. From another shell:")
	out.Say(view.Plain, "  %s%s inbox approve %s%s", env, program(), pending.GetId(), answer)
	out.Say(view.Plain, "  %s%s inbox reject %s --note WHY", env, program(), pending.GetId())
}

// ask returns once the request is resolved, here or elsewhere, or cannot be answered here.
func (a *asker) ask(turn context.Context, pending *supervisev1.PendingAction) error {
	ctx, stop := context.WithCancel(turn)
	defer stop()
	go func() {
		if _, err := a.WaitPending(ctx, pending.GetId()); err == nil {
			stop()
		}
	}()
	_ = pause.For(ctx, time.Until(a.overtaken.Add(reactionTime)))

	edit := draft{pending: pending}
	submit := func(made *supervisev1.Decision) error {
		reply, err := client.Retry(turn, a.Inbox.Decide, &supervisev1.DecideRequest{Id: pending.GetId(), Decision: made})
		if err == nil && reply.GetPending().GetResolution() == nil {
			a.out.Decided(reply.GetPending())
		}
		return err
	}
	for {
		// What was typed before this prompt was not meant for it.
		err := console.Discard()
		if err != nil {
			return err
		}
		if question.Is(pending) {
			err = a.answer(ctx, pending, &edit, submit)
		} else {
			err = a.choose(ctx, pending, &edit, submit)
		}
		switch {
		case err == nil || turn.Err() != nil:
			return turn.Err()
		case errors.Is(err, context.Canceled):
			a.overtaken = time.Now()
			a.out.Say(view.Dim, "(decided elsewhere)")
			return nil
		case errors.Is(err, io.EOF):
			a.out.Blank()
			sayHowToAnswer(a.out, a.env, pending)
			return nil
		}
		printError(a.out, err)
		switch {
		case errors.Is(err, client.Forbidden):
			a.out.Say(view.Plain, "Waiting for someone who may answer.")
			return nil
		case errors.Is(err, client.AlreadyResolved), errors.Is(err, client.Unauthorized):
			return nil
		case edit.path != "":
			a.out.Say(view.Plain, "Or edit again here, which goes on from where you were.")
		}
	}
}

func (a *asker) line(ctx context.Context, prompt string) (string, error) {
	a.out.Prompt(prompt)
	return console.ReadLine(ctx)
}

func (a *asker) choose(ctx context.Context, pending *supervisev1.PendingAction, edit *draft, submit func(*supervisev1.Decision) error) error {
	choices := "[y]es  [s]ession  [n]o  [c]ancel turn  [?]"
	if pending.GetEditable() {
		choices = "[y]es  [s]ession  [e]dit  [n]o  [c]ancel turn  [?]"
	}
	for {
		choice, err := a.line(ctx, "Approve?  "+choices)
		if err != nil {
			return err
		}
		switch strings.ToLower(choice) {
		case "y", "yes":
			return submit(decision.Approve("", false))
		case "s", "session":
			return submit(decision.Approve("", true))
		case "e", "edit":
			return edit.edit(func(input string) error { return submit(decision.Approve(input, false)) })
		case "n", "no":
			note, err := a.line(ctx, "Note for the agent (Enter for none):")
			if err != nil {
				return err
			}
			return submit(decision.Reject(note, false))
		case "c", "cancel":
			return submit(decision.Reject("", true))
		}
		a.out.Field("y", "run it once")
		a.out.Field("s", "run it, and allow this same request for the rest of the session")
		if pending.GetEditable() {
			a.out.Field("e", "change it in $EDITOR, and run what you wrote")
		}
		a.out.Field("n", "do not run it, and tell the agent why")
		a.out.Field("c", "do not run it, and end the turn")
	}
}

func (a *asker) answer(ctx context.Context, pending *supervisev1.PendingAction, edit *draft, submit func(*supervisev1.Decision) error) error {
	a.out.Say(view.Dim, "Type an answer. Or: /edit writes its JSON, /no declines, /cancel ends the turn.")
	if question.Proposed(pending) {
		a.out.Say(view.Dim, "/yes agrees with the answer above.")
	}
	for form := decision.NewForm(pending.GetSchemaJson()); ; {
		if name, title, ok := form.Next(); ok {
			a.out.Field(name, title)
		}
		line, err := a.line(ctx, "Answer:")
		switch {
		case err != nil:
			return err
		case line == "/yes" && question.Proposed(pending):
			return submit(decision.Approve("", false))
		case line == "/edit":
			return edit.edit(func(input string) error { return submit(decision.Approve(input, false)) })
		case line == "/no", line == "/cancel":
			return submit(decision.Reject("", line == "/cancel"))
		case line == "":
		default:
			if answer, done := form.Fill(line); done {
				return submit(decision.Approve(answer, false))
			}
		}
	}
}
