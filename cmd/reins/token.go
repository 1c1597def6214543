package main

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
)

const tenantUsage = "the tenant (default your own)"

func tokenCommand() *cobra.Command {
	return group("token", "Make, list and revoke tokens", tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand())
}

func tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token for the principal NAME, and print only the token",
		Long: `Make a token for the principal NAME, and print only the token. It cannot be shown again.

Scopes:
  ask     post asks, and wait on, claim and withdraw its own
  read    see the inbox, its feed and traces
  decide  that, and answer
  run     drive turns
  audit   read the audit log
  admin   all of those, plans and tokens, in one tenant`,
		Example: `  reins token create ana --scope decide --group ops
  reins token create deploy-job --scope ask --agent deployer --ttl 30d`,
	}
	var request runtimev1.CreateTokenRequest
	cmd.Flags().StringSliceVar(&request.Scopes, "scope", nil, "what it may do (required)")
	cmd.Flags().StringSliceVar(&request.Groups, "group", nil, "the principal's groups")
	cmd.Flags().StringSliceVar(&request.Agents, "agent", nil, "limit it to these agents")
	cmd.Flags().StringVar(&request.Tenant, "tenant", "", tenantUsage)
	cmd.Flags().Func("ttl", "how long it works: a `duration` such as 90m or 30d (default until revoked)", func(text string) error {
		ttl, err := parseDuration(text)
		request.Ttl = durationpb.New(ttl)
		return err
	})
	completeFlag(cmd, "scope", auth.Scopes()...)
	_ = cmd.MarkFlagRequired("scope")
	_ = cmd.RegisterFlagCompletionFunc("agent", completing("AGENT"))
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		// An unset variable must not widen the token.
		if cmd.Flags().Changed("agent") && len(request.GetAgents()) == 0 {
			return misused(cmd, "--agent is empty")
		}
		if cmd.Flags().Changed("tenant") && request.GetTenant() == "" {
			return misused(cmd, "--tenant is empty")
		}
		request.Name = args[0]
		for _, list := range [][]string{request.GetScopes(), request.GetGroups(), request.GetAgents()} {
			copy(list, each(list, strings.TrimSpace))
		}
		reply, err := c.Runtime.CreateToken(ctx, &request)
		if err != nil {
			return err
		}
		return c.show(reply, func() { c.out.Say(view.Plain, "%s", reply.GetSecret()) })
	})
}

// parseDuration is time.ParseDuration with whole days, for spans above zero.
func parseDuration(text string) (time.Duration, error) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(count, 10, 32); err == nil {
			text = strconv.FormatUint(days*24, 10) + "h"
		}
	}
	if span, err := time.ParseDuration(text); err == nil && span > 0 {
		return span, nil
	}
	return 0, errors.New("write a duration above zero, such as 90m, 12h or 30d")
}

func tokenListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List tokens, oldest first"}
	var request runtimev1.ListTokensRequest
	cmd.Flags().StringVar(&request.Tenant, "tenant", "", tenantUsage)
	pages := pagingFlags(cmd, 0)
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		page, err := collect(ctx, c.Runtime.ListTokens, &request, *pages)
		if err != nil {
			return err
		}
		return showTable(c, page, "There are no tokens.", "ID,NAME,SCOPES,GROUPS,AGENTS,STATUS", func(token *runtimev1.Token) []string {
			return []string{
				token.GetId(), token.GetName(), strings.Join(token.GetScopes(), ","),
				cmp.Or(strings.Join(token.GetGroups(), ","), "-"), cmp.Or(strings.Join(token.GetAgents(), ","), "(all)"), tokenStatus(token),
			}
		})
	})
}

func tokenStatus(token *runtimev1.Token) string {
	switch expiry := token.GetExpiresAt(); {
	case token.GetRevokedAt() != nil:
		return "revoked"
	case expiry == nil:
		return "active"
	case expiry.AsTime().Before(time.Now()):
		return "expired"
	default:
		return "active until " + view.Time(expiry)
	}
}

func tokenRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke TOKEN",
		Short: "End a token, named by its id or by the principal whose only token it is",
	}
	tenant := cmd.Flags().String("tenant", "", tenantUsage)
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		page, err := collect(ctx, c.Runtime.ListTokens, &runtimev1.ListTokensRequest{Tenant: *tenant}, paging{})
		if err != nil {
			return err
		}
		matches := slices.DeleteFunc(page.GetItems(), func(token *runtimev1.Token) bool {
			named := token.GetName() == args[0] && strings.HasPrefix(tokenStatus(token), "active")
			return !named && !strings.HasPrefix(token.GetId(), args[0])
		})
		id, err := only("token", args[0], each(matches, (*runtimev1.Token).GetId), "reins token list")
		if err != nil {
			return err
		}
		reply, err := c.Runtime.RevokeToken(ctx, &runtimev1.RevokeTokenRequest{Id: id, Tenant: *tenant})
		if err != nil {
			return err
		}
		return c.show(reply.GetToken(), func() { c.out.Line(view.Plain, "Revoked %s, of %s.", id, reply.GetToken().GetName()) })
	})
}
