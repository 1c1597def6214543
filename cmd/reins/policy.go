package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/safetext"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
)

func policyCommand() *cobra.Command {
	return group("policy", "Try a plan's tool policy", policyTestCommand())
}

func policyTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test TOOL [INPUT]",
		Short: "Say which rule decides a call, without a server",
		Long: `Print allow, ask or deny, and the rule that decides. Nothing runs.
INPUT is a JSON object; for the shell tool it may be the command itself.`,
		Example: `  reins policy test -f plan.yaml shell 'git status; rm -rf .'
  reins policy test -f plan.yaml mcp:orders:refund '{"cents": 500}'`,
		Args: asUsed,
	}
	var file string
	planFlag(cmd, &file)
	_ = cmd.MarkFlagRequired("file")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		p, err := readPlan(file)
		if err != nil {
			return err
		}
		tool, input := args[0], append(args, "{}")[1]
		if tool == "shell" && (!strings.HasPrefix(strings.TrimSpace(input), "{") || !strings.Contains(input, `"command"`)) {
			input = string(exactjson.Encode(map[string]string{"command": input}))
		}
		if input, err = exactjson.Compact("INPUT", input, limits.Input); err != nil {
			return err
		}
		if !p.MayHaveTool(tool) {
			return misused(cmd, "the plan has no tool %q", tool)
		}
		call := harness.Call{Tool: tool, Input: json.RawMessage(input), ReadOnly: native.OnlyReads(tool), Question: tool == "ask_user"}
		verdict, rule := p.Gate(call)
		line := view.Enum(verdict) + "  " + safetext.Line(rule)
		if *asJSON {
			line = string(exactjson.Encode(map[string]string{"verdict": view.Enum(verdict), "rule": rule}))
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), line)
		return err
	}
	return cmd
}
