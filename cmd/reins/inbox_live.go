package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/reins-dev/reins/cmd/reins/internal/console"
	"github.com/reins-dev/reins/cmd/reins/internal/target"
	"github.com/reins-dev/reins/cmd/reins/internal/tui"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// liveOnTerminal gives a person the live inbox in place of cmd's list, unless a flag asks for what only a list has.
func liveOnTerminal(cmd *cobra.Command) *cobra.Command {
	list := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		live := console.Attended() && os.Getenv("TERM") != "dumb"
		cmd.Flags().Visit(func(flag *pflag.Flag) { live = live && flag.Name == "agent" })
		if !live {
			return list(cmd, args)
		}
		server, err := target.Find()
		if err != nil {
			return explain(err, server)
		}
		return connected(cmd, server, args, func(ctx context.Context, c *call, _ []string) error {
			drafts := map[string]*draft{}
			defer func() {
				for id, d := range drafts {
					if d.path != "" {
						c.aside.Say(view.Plain, "Your edit of %s was not used, and is kept in %s", id, d.path)
					}
				}
			}()
			return tui.Run(ctx, tui.Config{
				Client: c.Client, Agent: cmd.Flag("agent").Value.String(), PrintError: printError,
				Edit: func(pending *supervisev1.PendingAction, submit func(string) error) error {
					if drafts[pending.GetId()] == nil {
						drafts[pending.GetId()] = &draft{pending: pending}
					}
					return drafts[pending.GetId()].edit(submit)
				},
			})
		})
	}
	return cmd
}
