package native

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// Toolset offers tools to the loop. It is safe for concurrent use.
type Toolset interface {
	// Tools is called once in each Run, and an error fails the turn. The list should keep its order and its
	// words from call to call, since a change costs the provider's cache. The loop does not change it.
	Tools(ctx context.Context, turn harness.Turn) ([]Tool, error)
}

// Tools is a Toolset that is the same in every turn.
type Tools []Tool

// Tools returns the list.
func (t Tools) Tools(context.Context, harness.Turn) ([]Tool, error) { return t, nil }

// Tool is something that a model may call.
type Tool struct {
	// Name is the one that people and the policy see, such as "mcp:SERVER:TOOL". If a provider would refuse it,
	// the model sees another.
	Name        string
	Description string
	// Schema is the JSON Schema of the input.
	Schema json.RawMessage
	// Describe completes a call for the gate. Tool and Input are set, and Input is a JSON object that has not
	// been checked against Schema. It sets Invalid for an input that cannot run.
	Describe func(ctx context.Context, turn harness.Turn, call *harness.Call)
	// Run runs a step that has been begun. A tool that fails says so in its Result. An error is returned from
	// the harness's Run, with the step left open.
	Run func(ctx context.Context, turn harness.Turn, step harness.Step) (harness.Result, error)
}

// toolbox is the tools of one Run.
type toolbox []Tool

func gather(ctx context.Context, turn harness.Turn, own []Tool, sets []Toolset) (toolbox, error) {
	all := slices.Clip(own)
	for _, set := range sets {
		tools, err := set.Tools(ctx, turn)
		if err != nil {
			return nil, err
		}
		all = append(all, tools...)
	}
	return all, nil
}

// find takes a tool's name or its alias.
func (t toolbox) find(name string) *Tool {
	for i := range t {
		if t[i].Name == name || alias(t[i].Name) == name {
			return &t[i]
		}
	}
	return nil
}

func (t toolbox) missing(name string) string {
	names := make([]string, len(t))
	for i, tool := range t {
		names[i] = alias(tool.Name)
	}
	return fmt.Sprintf("there is no tool %q; the tools are %s", name, strings.Join(names, ", "))
}

// describe turns a model's call into what the engine gates.
func (t toolbox) describe(ctx context.Context, turn harness.Turn, asked fold.Block) harness.Call {
	call := harness.Call{Tool: asked.Tool, Input: json.RawMessage(asked.Text)}
	tool := t.find(asked.Tool)
	if tool == nil {
		call.Invalid = t.missing(asked.Tool)
		return call
	}
	call.Tool = tool.Name
	if !strings.HasPrefix(strings.TrimSpace(asked.Text), "{") || !json.Valid(call.Input) {
		call.Invalid = "input: must be a JSON object"
	} else if err := fold.CheckCall(tool.Name, asked.Text); err != nil {
		call.Invalid = err.Error()
	} else {
		tool.Describe(ctx, turn, &call)
	}
	return call
}

func (t toolbox) run(ctx context.Context, turn harness.Turn, step harness.Step) (harness.Result, error) {
	tool := t.find(step.Tool)
	if tool == nil { // It was offered when the call was made, and is no longer.
		return harness.Result{Output: exactjson.Error(t.missing(step.Tool)), Failed: true}, nil
	}
	return tool.Run(ctx, turn, step)
}
