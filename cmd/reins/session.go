package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
)

func sessionCommand() *cobra.Command {
	return group("session", "List, follow and reset an agent's conversations", sessionListCommand(), sessionFollowCommand(), sessionSetCommand(),
		sessionContextCommand(),
		clientCommand(&cobra.Command{Use: "show AGENT SESSION", Short: "Show where a session stands"}, showSession),
		clientCommand(&cobra.Command{
			Use:   "reset AGENT SESSION",
			Short: "Cancel a session's turns, retire what it has pending, and forget its conversation",
		}, resetSession))
}

func sessionListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list AGENT", Short: "List an agent's sessions"}
	pages := pagingFlags(cmd, limits.DefaultPage)
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		page, err := collect(ctx, c.Runtime.ListSessions, &runtimev1.ListSessionsRequest{Agent: args[0]}, *pages)
		if err != nil {
			return err
		}
		return showTable(c, page, "It has no sessions.", "SESSION,TURN,STATUS,HELD", func(session *runtimev1.Session) []string {
			turn := session.GetTurn()
			return []string{session.GetSession(), turn.GetTurnId(), view.Enum(turn.GetStatus()), fmt.Sprint(session.GetQueued())}
		})
	})
}

func showSession(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.GetSession(ctx, &runtimev1.GetSessionRequest{Agent: args[0], Session: args[1]})
	if err != nil {
		return err
	}
	session := reply.GetSession()
	return c.show(session, func() {
		c.out.Line(view.Bold, "Session %s of %s", session.GetSession(), session.GetAgent())
		c.out.Field("held turns", fmt.Sprint(session.GetQueued()))
		c.out.Field("resets", fmt.Sprint(session.GetGeneration()))
		printSettings(c.out, session.GetSettings())
		if session.GetTurn() != nil {
			printTurn(c.out, session.GetTurn())
		}
	})
}

func resetSession(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.ResetSession(ctx, &runtimev1.ResetSessionRequest{Agent: args[0], Session: args[1]})
	if err != nil {
		return err
	}
	return c.show(reply.GetSession(), func() { c.out.Line(view.Plain, "Session %s starts afresh.", args[1]) })
}

func sessionFollowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "follow AGENT [SESSION]",
		Short:   "Print what a session, or a whole agent, does as it happens",
		Example: "  reins session follow fixer issue-12 --cursor 0",
	}
	var request runtimev1.WatchAgentRequest
	cmd.Flags().StringVar(&request.Cursor, "cursor", "", "start after this event; 0 is the beginning (default now)")
	cmd.Flags().StringSliceVar(&request.Kinds, "kind", nil, "only these families of events: session, turn, request, sandbox, raw")
	completeFlag(cmd, "kind", "session", "turn", "request", "sandbox", "raw")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		if request.Agent = args[0]; len(args) > 1 {
			request.Session = args[1]
		}
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		feed, err := c.WatchAgent(c.tellingOutages(ctx), &request)
		if err != nil {
			return err
		}
		if c.json {
			return stream(c, feed.Events(), nil)
		}
		c.aside.Say(view.Dim, "Following. Ctrl-C stops.")
		story, session := view.NewStory(c.out), request.GetSession()
		err = narrate(ctx, feed, story, func(event *runtimev1.AgentEvent) (bool, error) {
			if event.GetSession() != session && event.GetSession() != "" {
				session = event.GetSession()
				c.out.Line(view.Dim, "── session %s", session)
			}
			story.Tell(event)
			return false, c.out.Err()
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	})
}
