package modeltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Request is one model call.
type Request struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
	Input  []Item `json:"input"`
	Tools  []Tool `json:"tools"`

	// Thread is Codex's thread-id header.
	Thread string `json:"-"`
	// Body is the request as it was sent.
	Body string `json:"-"`
	// Context ends when the caller hangs up, for scripts that stall.
	Context context.Context `json:"-"`
}

// Tool is an offered tool, or a namespace of them.
type Tool struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Tools []Tool `json:"tools,omitempty"`
}

// Offered returns the names of all the tools in the request, sorted. A hosted tool goes by its type.
func (r Request) Offered() []string {
	names := toolNames(r.Tools)
	for _, item := range r.Input {
		names = append(names, toolNames(item.Tools)...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func toolNames(tools []Tool) (names []string) {
	for _, tool := range tools {
		switch {
		case tool.Type == "namespace":
			names = append(names, toolNames(tool.Tools)...)
		case tool.Name == "":
			names = append(names, tool.Type)
		default:
			names = append(names, tool.Name)
		}
	}
	return names
}

// Heard returns what the model has been told by users and tools, one item a line.
func (r Request) Heard() string {
	var lines []string
	for _, item := range r.Input {
		if item.Role == "user" || item.IsOutput() {
			lines = append(lines, item.Text())
		}
	}
	return strings.Join(lines, "\n")
}

func (r Request) check() error {
	switch {
	case r.Model == "":
		return errors.New("missing required parameter: 'model'")
	case len(r.Input) == 0:
		return errors.New("missing required parameter: 'input'")
	case !r.Stream:
		return errors.New("this stand-in only streams: set 'stream'")
	}
	answered := map[string]bool{}
	for _, item := range r.Input {
		_, called := answered[item.CallID]
		switch {
		case item.IsCall():
			answered[item.CallID] = false
		case item.IsOutput() && !called:
			return fmt.Errorf("no tool call found for function call output with call_id %s", item.CallID)
		case item.IsOutput():
			answered[item.CallID] = true
		}
	}
	for id, done := range answered {
		if !done {
			return fmt.Errorf("no tool output found for function call %s", id)
		}
	}
	return nil
}
