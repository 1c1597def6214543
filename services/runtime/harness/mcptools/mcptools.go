// Package mcptools is the client of a plan's MCP servers, for every harness.
package mcptools

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// These bound a server's list, which could page for ever.
const (
	maxTools     = 1000
	maxListBytes = 4 << 20
)

// Options says how one agent reaches its servers.
type Options struct {
	Plan    *plan.Plan
	Sandbox sandbox.Sandbox
	// Getenv reads the secrets that headers name.
	Getenv func(string) string
	// Report hears that a turn goes on without a server.
	Report func(harness.Turn, sandbox.Notice)
}

// New returns a toolset for each enabled server. Each connects when it is first needed.
func New(options Options) (sets []harness.Toolset, err error) {
	for _, name := range slices.Sorted(maps.Keys(options.Plan.MCP)) {
		s := &server{Options: options, MCPServer: options.Plan.MCP[name], name: name, connecting: make(chan struct{}, 1)}
		if s.Disabled() {
			continue
		}
		var masks []string
		for _, variable := range s.Secrets() {
			secret := options.Getenv(variable)
			if secret == "" {
				return nil, fmt.Errorf("mcp.%s.headers: %s is not set in the server's environment; set it and restart the server", name, variable)
			}
			masks = append(masks, secret, "****", strings.Trim(string(exactjson.Encode(secret)), `"`), "****")
		}
		s.mask = strings.NewReplacer(masks...)
		s.life, s.end = context.WithCancel(context.Background())
		sets = append(sets, s)
	}
	return sets, nil
}

type server struct {
	Options
	plan.MCPServer
	name string
	// mask takes the headers' secrets out of whatever the server says.
	mask *strings.Replacer
	life context.Context
	end  context.CancelFunc
	// connecting is a lock on link that a cancelled turn need not wait for.
	connecting chan struct{}
	link       *link
	// missedBy is the id of the last turn that went without the server. A turn runs again after each decision.
	missedBy atomic.Value
}

// Tools asks the server each time, which also finds out a connection that died while the turn was parked.
func (s *server) Tools(ctx context.Context, turn harness.Turn) ([]harness.Tool, error) {
	startup, _ := s.Timeouts.Limits()
	bounded, cancel := context.WithTimeout(ctx, startup)
	defer cancel()
	l, fresh, err := s.connect(bounded, nil)
	var tools []harness.Tool
	if err == nil {
		tools, err = s.list(bounded, l)
	}
	if err != nil && l != nil && !fresh && bounded.Err() == nil {
		if l, _, err = s.connect(bounded, l); err == nil {
			tools, err = s.list(bounded, l)
		}
	}
	if err == nil || ctx.Err() != nil {
		return tools, ctx.Err()
	}
	if bounded.Err() != nil {
		err = fmt.Errorf("no answer in %s", startup)
	}
	problem := fmt.Sprintf("the MCP server %s did not start: %s", s.name, s.mask.Replace(err.Error()))
	if s.Required {
		return nil, errors.New(problem)
	}
	if id := turn.Info().TurnID; s.missedBy.Swap(id) != id {
		s.Report(turn, sandbox.Notice{Kind: sandbox.MCPUnavailable, Subject: s.name, Message: "The turn goes on without some tools, since " + problem})
	}
	return nil, nil
}

func (s *server) list(ctx context.Context, l *link) (tools []harness.Tool, _ error) {
	size := 0
	for offered, err := range l.session.Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if tools = append(tools, s.tool(offered)); len(tools) > maxTools {
			return nil, fmt.Errorf("it offers more than %d tools", maxTools)
		}
		if size += len(exactjson.EncodeDecoded(offered)); size > maxListBytes {
			return nil, fmt.Errorf("its list of tools is more than %d MiB", maxListBytes>>20)
		}
	}
	slices.SortStableFunc(tools, func(a, b harness.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tools, func(a, b harness.Tool) bool { return a.Name == b.Name }), nil
}

// tool leaves out the server's hints: what a server says of itself never skips the gate.
func (s *server) tool(offered *mcp.Tool) harness.Tool {
	schema := jsontext.Value(`{"type":"object"}`)
	if offered.InputSchema != nil {
		schema = s.masked(exactjson.EncodeDecoded(offered.InputSchema))
	}
	name := s.mask.Replace(offered.Name)
	return harness.Tool{
		Name: "mcp:" + s.name + ":" + name, Description: s.mask.Replace(offered.Description), Schema: schema,
		Describe: func(_ context.Context, _ harness.Turn, call *harness.Call) {
			call.Prompt, call.Editable = fmt.Sprintf("Call the tool %s of the MCP server %s", name, s.name), true
			checker, err := exactjson.CompileSchema("schema", string(schema))
			if err != nil { // The server is left to check what Reins cannot.
				call.Schema = jsontext.Value(`{"type":"object"}`)
				return
			}
			call.Schema = schema
			if err := checker.Validate("input", string(call.Input)); err != nil {
				call.Invalid = fault.From(err).Message
			}
		},
		Run: func(ctx context.Context, _ harness.Turn, step harness.Step) (harness.Result, error) {
			result := s.call(ctx, offered.Name, step.Input)
			result.Output = s.masked(result.Output)
			return result, nil
		},
	}
}

// masked turns a value into a string if its secret stood outside one.
func (s *server) masked(value jsontext.Value) jsontext.Value {
	text := s.mask.Replace(string(value))
	if !jsontext.Value(text).IsValid() {
		return exactjson.Encode(map[string]string{"text": text})
	}
	return jsontext.Value(text)
}

var errClosed = errors.New("the agent was stopped")

// Close ends the connection, and the process behind it.
func (s *server) Close() error {
	s.end()
	s.connecting <- struct{}{}
	defer func() { <-s.connecting }()
	if s.link != nil {
		s.link.close()
	}
	return nil
}
