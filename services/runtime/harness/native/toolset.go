package native

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// toolbox is the tools of one Run.
type toolbox []harness.Tool

// longestCallID is the longest that every provider takes.
const longestCallID = 40

func alias(name string) string { return harness.Alias(name, harness.LongestName) }

// find takes a tool's name or its alias.
func (t toolbox) find(name string) *harness.Tool {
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
	call := harness.Call{Tool: asked.Tool, Input: jsontext.Value(asked.Text)}
	tool := t.find(asked.Tool)
	if tool == nil {
		call.Invalid = t.missing(asked.Tool)
		return call
	}
	call.Tool = tool.Name
	if call.Input.Kind() != '{' || !call.Input.IsValid() {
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
