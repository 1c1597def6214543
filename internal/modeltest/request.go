package modeltest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Request is one model call.
type Request struct {
	Model  string `json:"model"`
	Stream bool   `json:"stream"`
	Input  []Item `json:"input"`
	Tools  []Tool `json:"tools"`

	// CacheKey and MostOutput are set only by the Responses API.
	CacheKey   string `json:"prompt_cache_key"`
	MostOutput *int   `json:"max_output_tokens"`

	// Instructions is the system prompt.
	Instructions string `json:"instructions"`
	// Header holds the request's HTTP headers.
	Header http.Header `json:"-"`
	// Thread is Codex's thread-id header.
	Thread string `json:"-"`
	// Body is the request as it was sent.
	Body string `json:"-"`
	// Context ends when the caller hangs up, for scripts that stall.
	Context context.Context `json:"-"`

	// prefix is the hash of all that a new thinking block is bound to.
	prefix []byte
	// cached and written are tokens read from the prompt cache and added to it.
	cached, written int
}

// Tool is an offered tool, or a namespace of them.
type Tool struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Tools []Tool `json:"tools,omitempty"`

	Parameters json.RawMessage `json:"parameters,omitempty"`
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

// Tokens is the request's size as the server counts it.
func (r Request) Tokens() int { return len(r.Body) / bytesPerToken }

// Results returns the text of each tool's result, oldest first.
func (r Request) Results() (results []string) {
	for _, item := range r.Input {
		if item.IsOutput() {
			results = append(results, item.Text())
		}
	}
	return results
}

const bytesPerToken, outputTokens = 4, 10

var namePattern = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func checkName(what, name string, most int) error {
	if len(name) > most || !namePattern.MatchString(name) {
		return fmt.Errorf("%s: %q should match pattern '^[a-zA-Z0-9_-]{1,%d}$'", what, name, most)
	}
	return nil
}

// check holds what all three APIs ask of a request.
func (r Request) check(longestName int) error {
	switch {
	case r.Model == "":
		return errors.New("missing required parameter: 'model'")
	case len(r.Input) == 0:
		return errors.New("missing required parameter: 'input' or 'messages'")
	}
	offered := map[string]bool{}
	for _, tool := range r.Tools {
		if tool.Name == "" && tool.Type != "function" {
			continue
		}
		if offered[tool.Name] {
			return fmt.Errorf("tools: the name %s is not unique", tool.Name)
		}
		offered[tool.Name] = true
		if err := cmp.Or(checkName("tools.name", tool.Name, longestName), checkParameters(tool.Name, tool.Parameters)); err != nil {
			return err
		}
	}
	answered := map[string]bool{}
	for _, item := range r.Input {
		done, called := answered[item.CallID]
		switch {
		case item.IsCall() && called, item.IsOutput() && done:
			return fmt.Errorf("call ids must be unique, and %s is not", item.CallID)
		case item.IsCall():
			answered[item.CallID] = false
			if err := checkName("a call's name", item.Name, longestName); err != nil {
				return err
			}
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
