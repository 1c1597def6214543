package child

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// Patience is the time limit to give a program for an MCP call. Reins keeps the plan's.
const Patience = 20 * 24 * time.Hour

// Tool is a tool of one of the plan's MCP servers.
type Tool struct {
	harness.Tool
	// Alias is its name at URL, which no program needs to change.
	Server, Alias, URL string
}

// relay stands between a program and the plan's MCP servers, whose only client is Reins. A call that reaches it
// spends a permission that the program was just given for the identical call, or else meets the gate there. So it
// does not matter who in the sandbox calls, or whether they asked first.
type relay struct {
	url string
	// events are run by the run's goroutine.
	events  chan func() error
	life    context.Context
	running sync.WaitGroup
}

// caller waits for the result of an MCP call.
type caller struct {
	tool *Tool
	// gone is closed if it hangs up.
	gone   <-chan struct{}
	result chan harness.Result
}

// IsMCP reports whether the step is one that Reins runs itself.
func (s *Step) IsMCP() bool { return strings.HasPrefix(s.Tool, "mcp:") }

// openMCP starts the servers. Call stop even after an error.
func (r *Run) openMCP(ctx context.Context) (stop func(), err error) {
	var sets []harness.Toolset
	life, end := context.WithCancel(ctx)
	r.mcp.life, r.mcp.events = life, make(chan func() error)
	unserve := func() {}
	stop = func() {
		unserve()
		end()
		_ = harness.CloseAll(sets) // It only ends processes.
		r.mcp.running.Wait()
	}
	if r.MCP != nil {
		if sets, err = r.MCP(); err != nil {
			return stop, err
		}
	}
	tools, err := harness.Gather(ctx, r.Turn, nil, sets)
	if err != nil || len(tools) == 0 {
		return stop, err
	}
	for _, tool := range tools {
		const shortestAlias = 16
		server, name, _ := strings.Cut(strings.TrimPrefix(tool.Name, "mcp:"), ":")
		room := max(shortestAlias, harness.LongestName-len("mcp__"+server+"__"))
		r.Tools = append(r.Tools, Tool{Tool: tool, Server: server, Alias: harness.Alias(name, room)})
	}
	host := r.Sandbox.Layout().Host
	if host == nil {
		return stop, errors.New("this sandbox has no way back to Reins, so a child harness in it cannot use MCP servers")
	}
	url, stopServing, err := host.Serve(r.endpoint(ctx))
	if err != nil {
		return stop, err
	}
	r.mcp.url, unserve = url, stopServing
	for i := range r.Tools {
		r.Tools[i].URL = url + "/" + r.Tools[i].Server
	}
	return stop, nil
}

// Servers returns, by name, the URL at which the program finds each server.
func (r *Run) Servers() map[string]string {
	urls := map[string]string{}
	for _, tool := range r.Tools {
		urls[tool.Server] = tool.URL
	}
	return urls
}

// Tool returns the tool that the program knows by two names, or nil.
func (r *Run) Tool(server, alias string) *Tool {
	if i := slices.IndexFunc(r.Tools, func(t Tool) bool { return t.Server == server && t.Alias == alias }); i >= 0 {
		return &r.Tools[i]
	}
	return nil
}

// MCPCall asks to call a tool of an MCP server.
func (r *Run) MCPCall(ctx context.Context, tool *Tool, arguments json.RawMessage) harness.Call {
	call := harness.Call{Tool: tool.Name, Input: Arguments(arguments)}
	tool.Describe(ctx, r.Turn, &call)
	// After a sleep the model must repeat the call that was approved, and it would not know of an edit.
	call.Editable, call.Schema = false, nil
	return call
}

// tell hands an event to the run's goroutine, unless the run is over.
func (m *relay) tell(event func() error) {
	select {
	case m.events <- event:
	case <-m.life.Done():
	}
}

func (r *Run) onCall(ctx context.Context, c *caller, arguments json.RawMessage) (err error) {
	s := r.Find(func(s *Step) bool {
		return s.expected && s.Tool == c.tool.Name && sameJSON(s.Input, Arguments(arguments))
	})
	if s == nil {
		if s, err = r.Propose(ctx, "", r.MCPCall(ctx, c.tool, arguments)); err != nil {
			return err
		}
	}
	s.expected, s.caller = false, c
	return nil
}

// sameJSON overlooks the order of keys and the escapes in strings. What runs is the step's own input.
func sameJSON(a, b json.RawMessage) bool {
	var values [2]any
	for i, text := range [][]byte{a, b} {
		if exactjson.Decode(text, &values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}

// answerCallers runs or refuses each waiting MCP call whose step is no longer pending.
func (r *Run) answerCallers(ctx context.Context) error {
	for _, s := range r.Steps {
		c := s.caller
		if c == nil || s.State == harness.StepBegun {
			continue
		}
		select {
		case <-c.gone:
			s.caller = nil // An approval is not spent on a call whose result no one would get.
			continue
		default:
		}
		switch s.State {
		case harness.StepRefused:
			c.result <- harness.Result{Failed: true, Output: exactjson.Error(fmt.Sprintf("the call was refused and did not run (%s)", s.Refusal))}
			s.caller = nil
		case harness.StepPermitted:
			if err := r.begin(ctx, s); err != nil {
				return err
			}
			step := s.Step
			r.mcp.running.Go(func() {
				result, err := c.tool.Run(r.mcp.life, r.Turn, step)
				r.mcp.tell(func() error {
					// The result is durable before the model can act on it.
					if err == nil {
						err = r.Finish(ctx, s, result)
					}
					if err == nil {
						c.result <- result
					}
					return err
				})
			})
		}
	}
	return nil
}
