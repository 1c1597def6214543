package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

func sessionSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set AGENT SESSION",
		Short:   "Make a session, or replace its settings",
		Long:    "Make a session, or replace all its settings. What is left out goes back to the plan's. A turn that has begun keeps its own.",
		Example: `  reins session set fixer issue-12 --cwd services/api --system-prompt "Touch only the tests."`,
	}
	var settings runtimev1.SessionSettings
	cmd.Flags().StringVar(&settings.Cwd, "cwd", "", "the folder that tools work in, relative to the workspace")
	cmd.Flags().StringVar(&settings.Model, "model", "", "the model's name, in place of the plan's")
	cmd.Flags().StringVar(&settings.SystemPrompt, "system-prompt", "", "instructions that follow the plan's")
	cmd.Flags().StringVar(&settings.MetadataJson, "metadata", "", "any JSON, which Reins only keeps")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error {
		reply, err := c.Runtime.ConfigureSession(ctx, &runtimev1.ConfigureSessionRequest{Agent: args[0], Session: args[1], Settings: &settings})
		if err != nil {
			return err
		}
		return c.show(reply.GetSession(), func() { c.out.Line(view.Plain, "Session %s has its settings.", args[1]) })
	})
}

func printSettings(out *view.Printer, settings *runtimev1.SessionSettings) {
	out.Field("folder", settings.GetCwd())
	out.Field("model", settings.GetModel())
	out.Field("prompt", settings.GetSystemPrompt())
	out.Field("metadata", settings.GetMetadataJson())
}
