package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/safetext"
)

func inboxCommand() *cobra.Command {
	cmd := group("inbox", "See and answer what agents are waiting for",
		pendingCommand(&cobra.Command{Use: "pending", Aliases: []string{"list"}, Short: "List pending actions, newest first"}),
		inboxShowCommand(), approveCommand(), rejectCommand(), inboxWatchCommand())
	cmd.Long = "See and answer what agents are waiting for. On its own it is live on a terminal, and a list elsewhere.\nAn unambiguous prefix of an id is enough."
	cmd.Example = `  reins inbox
  reins inbox show ID --trace
  reins inbox approve ID
  reins inbox reject ID --note "Use the staging database"`
	verbs := cmd.Args
	pendingCommand(cmd).Args = verbs
	return liveOnTerminal(cmd)
}

func pendingCommand(cmd *cobra.Command) *cobra.Command {
	var request supervisev1.ListPendingRequest
	cmd.Flags().StringVar(&request.Status, "status", "pending", "pending, answered, retired or all")
	completeFlag(cmd, "status", "pending", "answered", "retired", "all")
	agentFlag(cmd, &request.Agent)
	cmd.Flags().StringVar(&request.Session, "session", "", "only this session's")
	cmd.Flags().StringVar(&request.Source, "source", "", "only those whose origin has this source, such as slack")
	pages := pagingFlags(cmd, limits.DefaultPage)
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		page, err := collect(ctx, c.Inbox.ListPending, &request, *pages)
		if err != nil {
			return err
		}
		if request.GetStatus() == "pending" {
			return showTable(c, page, "Nothing is pending.", "ID,AGENT,AGE,REQUEST", func(pending *supervisev1.PendingAction) []string {
				return []string{pending.GetId(), safetext.Cut(pending.GetAgent(), 24), view.Age(pending.GetParkedAt()), view.Summary(pending, 48)}
			})
		}
		return showTable(c, page, "Nothing matches.", "ID,AGENT,AGE,STATUS,REQUEST", func(pending *supervisev1.PendingAction) []string {
			status := "pending"
			if pending.GetResolution() != nil {
				status = view.Outcome(pending.GetResolution())
			}
			return []string{pending.GetId(), safetext.Cut(pending.GetAgent(), 24), view.Age(pending.GetParkedAt()), status, view.Summary(pending, 48)}
		})
	})
}

// findPending resolves a prefix among all actions, so that it does not come to mean another once the first is answered.
func (c *call) findPending(ctx context.Context, prefix string) (*supervisev1.PendingAction, error) {
	exact, missing := c.Inbox.GetPending(ctx, &supervisev1.GetPendingRequest{Id: prefix})
	if !errors.Is(missing, client.NotFound) {
		return exact.GetPending(), missing
	}
	page, err := collect(ctx, c.Inbox.ListPending, &supervisev1.ListPendingRequest{Status: "all", IdPrefix: prefix}, paging{limit: 6})
	if errors.Is(err, client.Forbidden) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	if _, err := only("pending action", prefix, each(page.GetItems(), (*supervisev1.PendingAction).GetId), "reins inbox pending --status all"); err != nil {
		return nil, err
	}
	return page.GetItems()[0], nil
}

func inboxShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show ID", Short: "Show all of an action"}
	withTrace := cmd.Flags().Bool("trace", false, "also show the turn so far; with --json, only that")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		pending, err := c.findPending(ctx, args[0])
		if err != nil {
			return err
		}
		if !*withTrace {
			return c.show(pending, func() { c.out.Pending(pending) })
		}
		reply, err := c.Inbox.GetTrace(ctx, &supervisev1.GetTraceRequest{Id: pending.GetId()})
		if err != nil {
			return err
		}
		return c.show(reply.GetTrace(), func() {
			c.out.Trace(reply.GetTrace())
			c.out.Blank()
			c.out.Pending(pending)
		})
	})
}

func inboxWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "watch",
		Short:   "Print changes to the inbox as they happen",
		Example: `  reins inbox watch --json | jq -r 'select(.kind == "pending.created") | .pending.id'`,
	}
	var request supervisev1.WatchInboxRequest
	agentFlag(cmd, &request.Agent)
	cmd.Flags().StringVar(&request.Cursor, "cursor", "", "start after this event; 0 is the beginning (default now)")
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		feed, err := c.WatchInbox(c.tellingOutages(ctx), &request)
		if err != nil {
			return err
		}
		if !c.json {
			c.aside.Say(view.Dim, "Watching the inbox. Ctrl-C stops.")
		}
		return stream(c, feed.Events(), c.out.InboxEvent)
	})
}

func (c *call) decide(ctx context.Context, pending *supervisev1.PendingAction, decision *supervisev1.Decision) error {
	reply, err := c.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: pending.GetId(), Decision: decision})
	if errors.Is(err, client.Unavailable) {
		return fmt.Errorf("the decision may or may not be recorded, as `reins inbox show %s` will tell: %w", pending.GetId(), err)
	} else if err != nil {
		return err
	}
	return c.show(reply.GetPending(), func() {
		c.out.Request(pending)
		c.out.Decided(reply.GetPending())
	})
}
