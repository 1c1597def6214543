package native

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// withFolding adds folding's tools. Memory has a recall too, and the two become one.
func (t toolbox) withFolding(folding []harness.Tool) toolbox {
	all := slices.Clone(t)
	for _, tool := range folding {
		if memory := all.find(tool.Name); memory != nil {
			*memory = bothRecalls(*memory, tool)
		} else {
			all = append(all, tool)
		}
	}
	return all
}

func bothRecalls(memory, folded harness.Tool) harness.Tool {
	// choose leaves out the blanks with which some models fill every field, and so the other tool's.
	choose := func(input jsontext.Value) (harness.Tool, jsontext.Value) {
		var fields map[string]jsontext.Value
		_ = json.Unmarshal(input, &fields) // It is an object.
		maps.DeleteFunc(fields, func(_ string, value jsontext.Value) bool {
			return slices.Contains([]string{`""`, "0", "null"}, string(value))
		})
		if fields["query"] != nil {
			return memory, exactjson.Encode(fields)
		}
		delete(fields, "limit")
		return folded, exactjson.Encode(fields)
	}
	var schema struct {
		Type       string                    `json:"type"`
		Properties map[string]jsontext.Value `json:"properties"`
	}
	_, _ = json.Unmarshal(memory.Schema, &schema), json.Unmarshal(folded.Schema, &schema)
	return harness.Tool{
		Name: memory.Name, Schema: exactjson.Encode(schema),
		Description: "With query, and perhaps limit: " + memory.Description + "\nWithout query: " + folded.Description,
		Describe: func(ctx context.Context, turn harness.Turn, call *harness.Call) {
			given := call.Input
			var tool harness.Tool
			tool, call.Input = choose(given)
			tool.Describe(ctx, turn, call)
			call.Input = given
		},
		Run: func(ctx context.Context, turn harness.Turn, step harness.Step) (harness.Result, error) {
			var tool harness.Tool
			tool, step.Input = choose(step.Input)
			return tool.Run(ctx, turn, step)
		},
	}
}
