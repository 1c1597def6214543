package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/safetext"
)

// completeArgs offers what the usage line names at the cursor.
func completeArgs(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completing(strings.Trim(names[len(args)], "[]"))(cmd, args, typed)
}

// completing offers the server's names of one kind. A server that is slow or absent offers nothing.
func completing(kind string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		var offers []string
		if server, err := target.Find(); err == nil {
			_ = connected(cmd, server, args, func(ctx context.Context, c *call, args []string) error {
				ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
				defer cancel()
				offers = c.names(ctx, kind, args, typed)
				return nil
			})
		}
		// Some shells expand what they are offered, so a name that would need quotes is left out.
		return slices.DeleteFunc(offers, func(offer string) bool {
			name, _, _ := strings.Cut(offer, "\t")
			return !strings.HasPrefix(name, typed) || view.Shell(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

func (c *call) names(ctx context.Context, kind string, args []string, typed string) []string {
	switch kind {
	case "ID":
		page, _ := c.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{IdPrefix: typed})
		return each(page.GetItems(), func(pending *supervisev1.PendingAction) string {
			return cobra.CompletionWithDesc(pending.GetId(), view.Age(pending.GetParkedAt())+" old")
		})
	case "AGENT":
		page, _ := c.Runtime.ListAgents(ctx, &runtimev1.ListAgentsRequest{Limit: limits.MaxPage})
		return each(page.GetItems(), (*runtimev1.Agent).GetName)
	case "SESSION":
		page, _ := c.Runtime.ListSessions(ctx, &runtimev1.ListSessionsRequest{Agent: args[0], Limit: limits.MaxPage})
		return each(page.GetItems(), func(session *runtimev1.Session) string { return safetext.Line(session.GetSession()) })
	case "TURN":
		page, _ := c.Runtime.ListTurns(ctx, &runtimev1.ListTurnsRequest{Agent: args[0], Session: args[1], IdPrefix: typed})
		return each(page.GetItems(), func(turn *runtimev1.Turn) string {
			return cobra.CompletionWithDesc(turn.GetTurnId(), view.Enum(turn.GetStatus()))
		})
	case "TOKEN":
		page, _ := c.Runtime.ListTokens(ctx, &runtimev1.ListTokensRequest{Limit: limits.MaxPage})
		return each(page.GetItems(), (*runtimev1.Token).GetId)
	case "REPLICA":
		page, _ := c.Runtime.ListReplicas(ctx, &runtimev1.ListReplicasRequest{})
		return each(page.GetItems(), (*runtimev1.Replica).GetId)
	}
	return nil
}

func completeFlag(cmd *cobra.Command, flag string, choices ...string) {
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func agentFlag(cmd *cobra.Command, agent *string) {
	cmd.Flags().StringVar(agent, "agent", "", "only this agent's")
	_ = cmd.RegisterFlagCompletionFunc("agent", completing("AGENT"))
}
