package native

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
)

const defaultRecall = 10

// teamTools returns the tools that a plan's sub-agents, handoffs and memory give.
func teamTools(p *plan.Plan) (tools []harness.Tool) {
	if len(p.Subagents) > 0 {
		tools = append(tools, delegateTool(p.Subagents))
	}
	if len(p.Handoff) > 0 {
		tools = append(tools, handoffTool(p.Handoff))
	}
	if p.Memory.Namespace != "" {
		tools = append(tools, rememberTool(), recallMemoryTool())
	}
	return tools
}

func oneOf(names []string) string { return `{"enum":` + string(exactjson.Encode(names)) + `}` }

func delegateTool(subagents map[string]plan.Subagent) harness.Tool {
	type input struct {
		Agent string `json:"agent"`
		Task  string `json:"task"`
	}
	names := slices.Sorted(maps.Keys(subagents))
	var description strings.Builder
	description.WriteString("Give a task to a sub-agent and get its answer. It sees nothing of this conversation but the task. The sub-agents:")
	for _, name := range names {
		fmt.Fprintf(&description, "\n- %s: %s", name, subagents[name].Description)
	}
	return Definition[input]{
		Name: "delegate", Description: description.String(),
		Schema: objectSchema(`"agent","task"`, `"agent":`+oneOf(names)+`,"task":{"type":"string","minLength":1,"maxLength":200000}`),
		// It changes nothing itself: each call that the sub-agent makes is gated.
		Describe: func(_ context.Context, _ harness.Turn, in input, call *harness.Call) {
			call.Prompt, call.ReadOnly = "Give a task to the sub-agent "+in.Agent, true
		},
		Run: func(ctx context.Context, turn harness.Turn, in input, step harness.Step) (any, error) {
			return nil, turn.(harness.Team).Delegate(ctx, step, in.Agent, in.Task)
		},
	}.Tool()
}

func handoffTool(agents []string) harness.Tool {
	type input struct {
		Agent   string `json:"agent"`
		Message string `json:"message"`
	}
	return Definition[input]{
		Name: "handoff", Description: "Hand this conversation to another agent, with a message for it. That ends your turn.",
		Schema: objectSchema(`"agent","message"`, `"agent":`+oneOf(agents)+`,"message":{"type":"string","maxLength":50000}`),
		Describe: func(_ context.Context, _ harness.Turn, in input, call *harness.Call) {
			call.Prompt = "Hand the conversation to " + in.Agent
		},
		Run: func(ctx context.Context, turn harness.Turn, in input, step harness.Step) (any, error) {
			return nil, turn.(harness.Team).HandOff(ctx, step, in.Agent, in.Message)
		},
	}.Tool()
}

func rememberTool() harness.Tool {
	type input struct {
		Text string `json:"text"`
	}
	return Definition[input]{
		Name: "remember", Description: "Keep a fact for later conversations. Write it so that it stands on its own.",
		Schema:   objectSchema(`"text"`, `"text":{"type":"string","minLength":1,"maxLength":4000}`),
		Describe: func(_ context.Context, _ harness.Turn, _ input, call *harness.Call) { call.Prompt = "Remember a fact" },
		Run: func(ctx context.Context, turn harness.Turn, in input, _ harness.Step) (any, error) {
			return map[string]bool{"remembered": true}, turn.(harness.Team).Remember(ctx, in.Text)
		},
	}.Tool()
}

func recallMemoryTool() harness.Tool {
	type input struct {
		Query string  `json:"query"`
		Limit float64 `json:"limit"`
	}
	tool := Definition[input]{
		Name: "recall", Description: "Search the facts kept with remember, by the words in them. The best matches come first.",
		Schema: objectSchema(`"query"`, `"query":{"type":"string","minLength":1,"maxLength":4000},"limit":{"type":"integer","minimum":1,"maximum":50}`),
		Describe: func(_ context.Context, _ harness.Turn, _ input, call *harness.Call) {
			call.Prompt, call.ReadOnly = "Search the agent's memory", true
		},
		Run: func(ctx context.Context, turn harness.Turn, in input, _ harness.Step) (any, error) {
			facts, err := turn.(harness.Team).Recall(ctx, in.Query, cmp.Or(int(in.Limit), defaultRecall))
			return map[string][]harness.Memory{"facts": facts}, err
		},
	}.Tool()
	search := tool.Run
	tool.Run = func(ctx context.Context, turn harness.Turn, step harness.Step) (harness.Result, error) {
		result, err := search(ctx, turn, step)
		result.Confidential = true
		return result, err
	}
	return tool
}
