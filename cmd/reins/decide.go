package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/console"
	"github.com/reins-dev/reins/cmd/reins/internal/decision"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/internal/safetext"
)

func approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve ID",
		Short: "Let an action run, as it is or edited, or answer a question",
		Example: `  reins inbox approve ID
  reins inbox approve ID --edit
  reins inbox approve ID --input '{"command": "make test"}'
  reins inbox approve ID --input '"The blue one"'`,
	}
	edit := cmd.Flags().Bool("edit", false, "change the input in $EDITOR first")
	input := cmd.Flags().String("input", "", "`JSON` to run in place of the input, or the answer; @FILE reads a file, and - standard input")
	forSession := cmd.Flags().Bool("for-session", false, "also allow this same request for the rest of the session")
	cmd.MarkFlagsMutuallyExclusive("edit", "input")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		var edited string
		var err error
		// An empty --input, as from an unset variable, must not approve the action as it is.
		if cmd.Flags().Changed("input") {
			if edited, err = readInput(*input); err != nil {
				return err
			}
		}
		pending, err := c.findPending(ctx, args[0])
		if err != nil {
			return err
		}
		if !*edit {
			return c.decide(ctx, pending, decision.Approve(edited, *forSession))
		}
		d := draft{pending: pending}
		return d.edit(func(input string) error { return c.decide(ctx, pending, decision.Approve(input, *forSession)) })
	})
}

func readInput(arg string) (string, error) {
	text, err := textArg(arg, limits.Input)
	if path, isFile := strings.CutPrefix(arg, "@"); isFile {
		text, err = readText(path, limits.Input)
	}
	if err != nil {
		return "", fmt.Errorf("--input: %w", err)
	}
	if text, err = exactjson.Compact("--input", text, limits.Input); err != nil {
		return "", advise(err, `Nothing was decided. Write an object as '{"command": "ls"}', and a text as '"yes"'.`)
	}
	return text, nil
}

func rejectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reject ID",
		Short:   "Refuse an action",
		Example: `  reins inbox reject ID --note "Use the staging database"`,
	}
	note := cmd.Flags().String("note", "", "tell the agent why")
	cancel := cmd.Flags().Bool("cancel", false, "also end the turn")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		pending, err := c.findPending(ctx, args[0])
		if err != nil {
			return err
		}
		return c.decide(ctx, pending, decision.Reject(*note, *cancel))
	})
}

// draft is an edit of an action's input. Its file is removed only if it was accepted or holds no work.
type draft struct {
	pending *supervisev1.PendingAction
	path    string
}

// edit opens the editor, on the last attempt if there was one, and submits what was saved.
func (d *draft) edit(submit func(input string) error) error {
	switch {
	case d.pending.GetResolution() != nil:
		return &client.Error{Code: client.AlreadyResolved, Message: d.pending.GetId() + " is already resolved", Resolution: d.pending.GetResolution()}
	case !d.pending.GetEditable():
		return advise(errors.New("this agent cannot run an edited input"), "Reject it with a note that says what to do instead.")
	}
	original := ""
	if !question.Is(d.pending) {
		original = safetext.JSON(view.Indent(d.pending.GetAction().GetInputJson())) + "\n"
	}
	if d.path == "" {
		file, err := os.CreateTemp("", "reins-edit-*.json")
		if err != nil {
			return err
		}
		_, err = file.WriteString(original)
		if err := errors.Join(err, file.Close()); err != nil {
			return err
		}
		d.path = file.Name()
	}

	failure := console.Edit(d.path)
	text, err := readText(d.path, limits.Request)
	if err == nil && (strings.ReplaceAll(text, "\r\n", "\n") == original || strings.TrimSpace(text) == "") {
		d.discard()
		return errors.Join(failure, errors.New("the input was not changed, so nothing was decided"))
	}
	if err = errors.Join(failure, err); err == nil {
		text, err = exactjson.Compact("the edit", text, limits.Request)
	}
	if err == nil {
		err = submit(text)
	}
	if errors.Is(err, client.AlreadyResolved) {
		return advise(err, "Your edit was not used, and is kept in %s", d.path)
	} else if err != nil {
		return advise(err, "Your edit is kept. Put it right, then: reins inbox approve %s --input %s", d.pending.GetId(), view.Shell("@"+d.path))
	}
	d.discard()
	return nil
}

func (d *draft) discard() {
	_ = os.Remove(d.path)
	d.path = ""
}
