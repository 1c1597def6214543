package main

import (
	"context"
	"encoding/json/v2"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func agentCommand() *cobra.Command {
	return group("agent", "Apply plans, and start and stop agents", agentApplyCommand(), agentListCommand(),
		clientCommand(&cobra.Command{Use: "show AGENT", Short: "Show an agent and its plan"}, showAgent),
		clientCommand(&cobra.Command{Use: "start AGENT", Short: "Make an agent's sandbox and workspace now, ahead of its first turn"}, startAgent),
		forcible(&cobra.Command{Use: "stop AGENT", Short: "Cancel an agent's turns, and remove what is ephemeral of it"}, stopAgent),
		forcible(&cobra.Command{Use: "delete AGENT", Short: "Stop an agent and forget its plan; its history stays"}, deleteAgent))
}

func agentApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply",
		Short:   "Create an agent from a plan, or replace its plan",
		Long:    "Create an agent from a plan, or replace its plan. Turns that have begun keep theirs.\nA relative workspace.root starts from the plan's own folder.",
		Example: "  reins agent apply -f fixer.yaml",
	}
	var file string
	planFlag(cmd, &file)
	_ = cmd.MarkFlagRequired("file")
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		parsed, err := readPlan(file)
		if err != nil {
			return err
		}
		agent, err := c.apply(ctx, parsed)
		if err != nil {
			return err
		}
		return c.show(agent, func() { c.out.Line(view.Plain, "Applied the plan of %s.", agent.GetName()) })
	})
}

func agentListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List agents"}
	pages := pagingFlags(cmd, 0)
	return clientCommand(cmd, func(ctx context.Context, c *call, _ []string) error {
		page, err := collect(ctx, c.Runtime.ListAgents, &runtimev1.ListAgentsRequest{}, *pages)
		if err != nil {
			return err
		}
		const empty = "There are no agents. `reins agent apply -f PLAN` makes one."
		return showTable(c, page, empty, "NAME,STATUS,HARNESS,APPLIED,WORKSPACE", func(agent *runtimev1.Agent) []string {
			var p plan.Plan
			_ = json.Unmarshal([]byte(agent.GetPlanJson()), &p)
			return []string{agent.GetName(), view.Enum(agent.GetStatus()), p.Harness.Kind, view.Time(agent.GetAppliedAt()), p.Workspace.Root}
		})
	})
}

func showAgent(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.GetAgent(ctx, &runtimev1.GetAgentRequest{Agent: args[0]})
	if err != nil {
		return err
	}
	agent := reply.GetAgent()
	return c.show(agent, func() {
		c.out.Line(view.Bold, "%s", agent.GetName())
		c.out.Field("status", view.Enum(agent.GetStatus()))
		c.out.Field("replica", agent.GetReplica())
		c.out.Field("applied", view.Time(agent.GetAppliedAt()))
		c.out.Field("plan", view.Indent(agent.GetPlanJson()))
	})
}

func startAgent(ctx context.Context, c *call, args []string) error {
	reply, err := c.Runtime.StartAgent(ctx, &runtimev1.StartAgentRequest{Agent: args[0]})
	if err != nil {
		return err
	}
	return c.show(reply.GetAgent(), func() { c.out.Line(view.Plain, "%s is started.", args[0]) })
}

func forcible(cmd *cobra.Command, run func(ctx context.Context, c *call, args []string, force bool) error) *cobra.Command {
	force := cmd.Flags().Bool("force", false, "go on if a beforeStop hook fails or cannot be run")
	return clientCommand(cmd, func(ctx context.Context, c *call, args []string) error { return run(ctx, c, args, *force) })
}

func stopAgent(ctx context.Context, c *call, args []string, force bool) error {
	reply, err := c.Runtime.StopAgent(ctx, &runtimev1.StopAgentRequest{Agent: args[0], Force: force})
	if err != nil {
		return err
	}
	return c.show(reply, func() { c.out.Line(view.Plain, "No agent named %s is running now.", args[0]) })
}

func deleteAgent(ctx context.Context, c *call, args []string, force bool) error {
	reply, err := c.Runtime.DeleteAgent(ctx, &runtimev1.DeleteAgentRequest{Agent: args[0], Force: force})
	if err != nil {
		return err
	}
	return c.show(reply, func() { c.out.Line(view.Plain, "There is no agent named %s now.", args[0]) })
}
