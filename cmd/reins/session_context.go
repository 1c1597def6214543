package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

func sessionContextCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "context AGENT SESSION", Short: "Show what is folded in a conversation, and what that saves"}
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		reply, err := c.Runtime.GetSessionContext(ctx, &runtimev1.GetSessionContextRequest{Agent: args[0], Session: args[1]})
		if err != nil {
			return err
		}
		report := reply.GetContext()
		return c.show(report, func() {
			c.out.Line(view.Bold, "Context of session %s of %s", args[1], args[0])
			c.out.Field("policy", report.GetPolicy())
			c.out.Field("size", fmt.Sprintf("about %d tokens, from %d", report.GetLiveTokens(), report.GetWholeTokens()))
			c.out.Field("saved", fmt.Sprintf("about %d input tokens so far", report.GetSavedTokens()))
			c.out.Field("folded", fmt.Sprintf("%d of %d blocks, in %d layers", report.GetFoldedBlocks(), report.GetBlocks(), report.GetLayers()))
			for _, block := range report.GetFolded() {
				c.out.Line(view.Plain, "  #%-4s %-9s %7d → %-5d %s %s", block.GetCode(), block.GetState(),
					block.GetTokens(), block.GetLiveTokens(), block.GetContent(), block.GetTool())
			}
		})
	})
}
