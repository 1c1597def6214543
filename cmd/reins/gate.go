package main

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/safetext"
)

// The statuses are those of env, timeout and docker run, which commands seldom use themselves.
const (
	exitGateFailed  = 125
	exitNotApproved = 126
	exitNotStarted  = 127
)

// execInput is what the approver sees and may edit, as execSchema says.
type execInput struct {
	Argv []string `json:"argv"`
	Cwd  string   `json:"cwd"`
}

const execSchema = `{"type":"object","required":["argv","cwd"],"additionalProperties":false,"properties":{` +
	`"argv":{"type":"array","minItems":1,"items":{"type":"string"}},"cwd":{"type":"string","minLength":1}}}`

func gateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gate [flags] -- COMMAND [ARG...]",
		Short: "Ask, wait, and run a command only if it is approved",
		Long: `Put a command in the inbox, wait for the decision, and run it only if it is approved.
If the approver edits it, the edit runs. The wait outlasts restarts of the server,
and Ctrl-C withdraws the request.

The exit status is the command's own; or 126 if it was not approved, 127 if it could
not be started, and 125 if Reins failed.

It needs a token with the ask scope. Given an admin's, it makes a short-lived one.`,
		Example: `  reins gate -- terraform apply plan.out
  reins gate --agent release --prompt "Publish 2.4?" -- npm publish`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return misused(cmd, "COMMAND is missing")
			}
			return nil
		},
	}
	var ask runtimev1.CreateAskRequest
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&ask.Prompt, "prompt", "", "what the approver is asked")
	readAsk := askFlags(cmd, &ask)
	cmd.RunE = func(cmd *cobra.Command, argv []string) error {
		readAsk()
		server, err := target.Find()
		if err == nil {
			err = connected(cmd, server, argv, func(ctx context.Context, c *call, argv []string) error { return c.gate(ctx, &ask, argv) })
		}
		if _, chosen := errors.AsType[*exitError](err); err == nil || chosen || errors.Is(err, context.Canceled) {
			return err
		}
		return &exitError{exitGateFailed, explain(err, server)}
	}
	return cmd
}

// askFlags adds the flags that every command that asks has. Once they are parsed, read completes the ask.
func askFlags(cmd *cobra.Command, ask *runtimev1.CreateAskRequest) (read func()) {
	cmd.Flags().StringVar(&ask.Agent, "agent", "", "the name to ask under (default the token's only agent, or \"gate\")")
	cmd.Flags().StringVar(&ask.Session, "session", "", "the conversation that it belongs to")
	ask.Quorum = cmd.Flags().Uint32("quorum", 1, "how many different people must approve")
	expiresAfter := cmd.Flags().Duration("expires-after", 0, "give up if it is not approved in this time")
	return func() {
		if cmd.Flags().Changed("expires-after") {
			ask.ExpiresAfter = durationpb.New(*expiresAfter)
		}
	}
}

func (c *call) gate(ctx context.Context, ask *runtimev1.CreateAskRequest, argv []string) error {
	ctx, stop := untilHangup(c.tellingOutages(ctx))
	defer stop()
	folder, err := os.Getwd()
	if err != nil {
		return err
	}
	if !utf8.ValidString(folder + " " + strings.Join(argv, " ")) {
		return errors.New("the command or its folder is not UTF-8, so an approver could not be shown it exactly")
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return &exitError{exitNotStarted, err}
	}
	asking, release, err := c.asAsker(ctx, ask)
	if err != nil {
		return err
	}
	defer release()

	ask.Prompt = cmp.Or(ask.GetPrompt(), "Run: "+safetext.Cut(view.Shell(argv...), 1000))
	ask.Action = &runtimev1.AskAction{Tool: view.ExecTool, InputJson: string(exactjson.Encode(execInput{argv, folder}))}
	ask.SchemaJson = execSchema
	pending, err := asking.Ask(ctx, ask)
	if err != nil {
		return err
	}
	id := pending.GetId()
	if pending.GetResolution() == nil {
		sayHowToAnswer(c.aside, "", pending)
	}

	var ran error
	err = asking.RunApproved(ctx, id, func(ctx context.Context, approved jsontext.Value) (jsontext.Value, error) {
		var input execInput
		if err := json.Unmarshal(approved, &input); err != nil || len(input.Argv) == 0 {
			return nil, fmt.Errorf("what was approved is not a command: %s", safetext.Cut(string(approved), 200))
		}
		if slices.Equal(input.Argv, argv) && input.Cwd == folder {
			c.aside.Say(view.Good, "✓ approved")
		} else {
			c.aside.Say(view.Good, "✓ approved with an edit")
			c.aside.Input("edit", view.ExecTool, string(approved))
		}
		status, err := input.run(ctx, c.server.Token)
		if err != nil || status != 0 {
			ran = &exitError{status, err}
		}
		return exactjson.Encode(map[string]int{"exitCode": status}), ran
	})
	if refused, ok := errors.AsType[*client.NotApprovedError](err); ok {
		c.aside.Resolved(refused.Pending.GetId(), refused.Pending, refused.Pending.GetResolution())
		return &exitError{status: exitNotApproved}
	}
	if errors.Is(err, client.ErrNotReported) {
		printError(c.aside, err)
		return ran
	}
	return err
}

// run returns the command's exit status as a shell would.
func (input execInput) run(ctx context.Context, token string) (int, error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	if ctx.Err() != nil {
		return exitInterrupted, errors.New("interrupted before the command started")
	}

	command := exec.Command(input.Argv[0], input.Argv[1:]...)
	command.Dir, command.Stdin, command.Stdout, command.Stderr = input.Cwd, os.Stdin, os.Stdout, os.Stderr
	withholdTokens(command, token)
	if err := command.Start(); err != nil {
		return exitNotStarted, err
	}
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	for {
		select {
		case received := <-signals:
			// The terminal has already sent its Ctrl-C to the command, and many take a second one as "abort now".
			if received != os.Interrupt || !inForeground() {
				_ = command.Process.Signal(received)
			}
		case err := <-done:
			if command.ProcessState == nil {
				return exitGateFailed, err
			}
			if status, ok := command.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return command.ProcessState.ExitCode(), nil
		}
	}
}

// untilHangup also ends a context when the terminal closes, unless nohup is in use.
func untilHangup(ctx context.Context) (context.Context, context.CancelFunc) {
	if signal.Ignored(syscall.SIGHUP) {
		return context.WithCancel(ctx)
	}
	return signal.NotifyContext(ctx, syscall.SIGHUP)
}

// withholdTokens keeps the token in use, and any other of Reins, out of a command's environment.
func withholdTokens(command *exec.Cmd, token string) {
	command.Env = slices.DeleteFunc(command.Environ(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		secret := strings.HasPrefix(name, "REINS_") && (strings.Contains(name, "TOKEN") || strings.Contains(name, "SECRET"))
		return secret || strings.TrimSpace(value) == token
	})
}
