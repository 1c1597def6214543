package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/safetext"
)

const waitUsage = "wait until the turn is parked or over; exit 1 if it failed or was cancelled"

func turnCommand() *cobra.Command {
	return group("turn", "Submit, show, steer and cancel turns", turnSubmitCommand(), turnShowCommand(), turnListCommand(),
		clientCommand(&cobra.Command{Use: "steer AGENT SESSION TURN TEXT", Short: "Give the model more words; they never approve anything"}, steerTurn),
		clientCommand(&cobra.Command{Use: "cancel AGENT SESSION TURN", Short: "End a turn, and retire what it has pending"}, cancelTurn))
}

func turnSubmitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "submit AGENT SESSION TEXT",
		Short: "Give an agent a prompt, and print the turn's id",
		Long:  "Give an agent a prompt, and print the turn's id. SESSION is any name that you choose.\nA TEXT of - is read from standard input.",
		Example: `  reins turn submit fixer issue-12 "Fix the failing test" --follow
  git diff | reins turn submit reviewer nightly - --wait --json`,
	}
	var request runtimev1.SubmitTurnRequest
	cmd.Flags().StringVar(&request.TurnId, "id", "", "the turn's id; submitting it again returns the first turn")
	cmd.Flags().StringVar(&request.By, "by", "", "mark the turn as proactive, and name who seeded it")
	wait := cmd.Flags().Bool("wait", false, waitUsage)
	follow := cmd.Flags().Bool("follow", false, "stream the turn and ask here, as \"reins run\" does")
	clientCommand(cmd, func(ctx context.Context, c *call, args []string) (err error) {
		request.Agent, request.Session = args[0], args[1]
		if request.Text, err = textArg(args[2], limits.Text); err != nil {
			return err
		}
		if *follow {
			return c.attend(ctx, &request, c.askIfAttended("")).exit()
		}
		reply, err := c.Runtime.SubmitTurn(ctx, &request)
		if err != nil {
			return err
		}
		if *wait {
			return c.awaitTurn(ctx, args[0], args[1], reply.GetTurn().GetTurnId())
		}
		return c.show(reply.GetTurn(), func() { c.out.Say(view.Plain, "%s", reply.GetTurn().GetTurnId()) })
	})
	cmd.MarkFlagsMutuallyExclusive("follow", "wait")
	cmd.MarkFlagsMutuallyExclusive("follow", "json")
	cmd.MarkFlagsMutuallyExclusive("follow", "id")
	return cmd
}

func (c *call) awaitTurn(ctx context.Context, agent, session, id string) error {
	turn, err := c.WaitTurn(c.tellingOutages(ctx), agent, session, id)
	if err != nil {
		return err
	}
	if err := c.showTurn(turn); err != nil {
		return err
	}
	if status := turn.GetStatus(); status == runtimev1.TurnStatus_TURN_STATUS_FAILED || status == runtimev1.TurnStatus_TURN_STATUS_CANCELLED {
		return &exitError{status: exitFailed}
	}
	return nil
}

func (c *call) showTurn(turn *runtimev1.Turn) error {
	return c.show(turn, func() { printTurn(c.out, turn) })
}

func printTurn(out *view.Printer, turn *runtimev1.Turn) {
	out.Line(view.Bold, "Turn %s", turn.GetTurnId())
	out.Field("status", view.Enum(turn.GetStatus()))
	out.Field("waits on", strings.Join(turn.GetPendingIds(), ", "))
	if replica := turn.GetWaitingForReplica(); replica != "" {
		out.Field("waits for", "replica "+replica+", which has its files and is down")
	}
	out.Field("cause", turn.GetError())
	out.Handoff(turn.GetHandoff())
	out.Field("last words", turn.GetText())
}

// findTurn takes the arguments AGENT SESSION TURN.
func (c *call) findTurn(ctx context.Context, args []string) (*runtimev1.Turn, error) {
	request := &runtimev1.GetTurnRequest{Agent: args[0], Session: args[1], TurnId: args[2]}
	reply, err := c.Runtime.GetTurn(ctx, request)
	if !errors.Is(err, client.NotFound) {
		return reply.GetTurn(), err
	}
	page, err := c.Runtime.ListTurns(ctx, &runtimev1.ListTurnsRequest{Agent: args[0], Session: args[1], IdPrefix: args[2]})
	if err != nil {
		return nil, err
	}
	request.TurnId, err = only("turn", args[2], each(page.GetItems(), (*runtimev1.Turn).GetTurnId), "reins turn list "+view.Shell(args[:2]...))
	if err != nil {
		return nil, err
	}
	reply, err = c.Runtime.GetTurn(ctx, request)
	return reply.GetTurn(), err
}

func turnShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show AGENT SESSION TURN", Short: "Show where a turn stands"}
	withTrace := cmd.Flags().Bool("trace", false, "also show its steps; with --json, only those")
	wait := cmd.Flags().Bool("wait", false, waitUsage)
	cmd.MarkFlagsMutuallyExclusive("trace", "wait")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		turn, err := c.findTurn(ctx, args)
		switch {
		case err != nil:
			return err
		case *wait:
			return c.awaitTurn(ctx, args[0], args[1], turn.GetTurnId())
		case !*withTrace:
			return c.showTurn(turn)
		}
		reply, err := c.Runtime.GetTurnTrace(ctx, &runtimev1.GetTurnTraceRequest{Agent: args[0], Session: args[1], TurnId: turn.GetTurnId()})
		if err != nil {
			return err
		}
		return c.show(reply.GetTrace(), func() {
			turn.Text = ""
			printTurn(c.out, turn)
			c.out.Trace(reply.GetTrace())
		})
	})
}

func turnListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list AGENT SESSION", Short: "List a session's turns, newest first"}
	pages := pagingFlags(cmd, limits.DefaultPage)
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		page, err := collect(ctx, c.Runtime.ListTurns, &runtimev1.ListTurnsRequest{Agent: args[0], Session: args[1]}, *pages)
		if err != nil {
			return err
		}
		return showTable(c, page, "It has no turns.", "TURN,STATUS,DETAIL", func(turn *runtimev1.Turn) []string {
			return []string{turn.GetTurnId(), view.Enum(turn.GetStatus()), safetext.Cut(strings.Join(turn.GetPendingIds(), " ")+turn.GetError(), 60)}
		})
	})
}

func steerTurn(ctx context.Context, c *call, args []string) error {
	text, err := textArg(args[3], limits.Text)
	if err != nil {
		return err
	}
	turn, err := c.findTurn(ctx, args)
	if err != nil {
		return err
	}
	reply, err := c.Runtime.SteerTurn(ctx, &runtimev1.SteerTurnRequest{Agent: args[0], Session: args[1], TurnId: turn.GetTurnId(), Text: text})
	if err != nil {
		return err
	}
	return c.showTurn(reply.GetTurn())
}

func cancelTurn(ctx context.Context, c *call, args []string) error {
	turn, err := c.findTurn(ctx, args)
	if err != nil {
		return err
	}
	reply, err := c.Runtime.CancelTurn(ctx, &runtimev1.CancelTurnRequest{Agent: args[0], Session: args[1], TurnId: turn.GetTurnId()})
	if err != nil {
		return err
	}
	return c.showTurn(reply.GetTurn())
}
