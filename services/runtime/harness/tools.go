package harness

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
)

// Toolset offers tools that Reins runs itself. It is safe for concurrent use.
type Toolset interface {
	// Tools is called once in each Run, and an error fails the turn. The list should keep its order and its
	// words from call to call, since a change costs the provider's cache. The harness does not change it.
	Tools(ctx context.Context, turn Turn) ([]Tool, error)
}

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
	Describe func(ctx context.Context, turn Turn, call *Call)
	// Run runs a step that has been begun. A tool that fails says so in its Result. An error is returned from
	// the harness's Run, with the step left open.
	Run func(ctx context.Context, turn Turn, step Step) (Result, error)
}

// Gather returns a harness's own tools, and after them those of the sets.
func Gather(ctx context.Context, turn Turn, own []Tool, sets []Toolset) ([]Tool, error) {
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

// CloseAll closes the sets that are an io.Closer.
func CloseAll(sets []Toolset) (err error) {
	for _, set := range sets {
		if closer, ok := set.(io.Closer); ok {
			err = errors.Join(err, closer.Close())
		}
	}
	return err
}
