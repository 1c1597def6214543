// Package mcpgate stands between an MCP client and server, and holds each tool call until a person approves it.
// It relays JSON-RPC messages without reading the rest, so it speaks whichever version and extensions the two do.
package mcpgate

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
)

const (
	methodCall      = "tools/call"
	methodCancelled = "notifications/cancelled"
)

// Config says whom a gate asks, and about what.
type Config struct {
	Client *client.Client
	// Ask holds what every ask shares, such as its agent.
	Ask *runtimev1.CreateAskRequest
	// Allow has path.Match patterns of the tools that run without asking.
	Allow []string
	// Warn gets the errors that the MCP client cannot be given.
	Warn func(error)
}

type gate struct {
	Config
	agent, server mcp.Connection
	// ownID starts the ids of the gate's own requests, so that the agent cannot provoke a reply to one.
	ownID string

	mu      sync.Mutex
	calls   map[jsonrpc.ID]context.CancelFunc
	replies map[jsonrpc.ID]chan *jsonrpc.Response
}

// Run relays until either side ends or ctx does, and then withdraws the calls that still wait. It closes neither side.
func Run(ctx context.Context, config Config, agent, server mcp.Connection) error {
	g := &gate{
		Config: config, agent: agent, server: server, ownID: "reins-" + rand.Text(),
		calls: map[jsonrpc.ID]context.CancelFunc{}, replies: map[jsonrpc.ID]chan *jsonrpc.Response{},
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var calls sync.WaitGroup
	// A relay may be stuck in a write to a side that no longer reads, so neither is waited for.
	go func() { stop(g.fromServer(ctx)) }()
	go func() { stop(g.fromAgent(ctx, &calls)) }()
	<-ctx.Done()
	g.mu.Lock() // No call begins after this.
	err := context.Cause(ctx)
	g.mu.Unlock()
	calls.Wait()
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (g *gate) fromServer(ctx context.Context) error {
	for {
		message, err := g.server.Read(ctx)
		if errors.Is(err, io.EOF) {
			return errors.New("the MCP server ended")
		} else if err != nil {
			return fmt.Errorf("the MCP server: %w", err)
		}
		if response, ok := message.(*jsonrpc.Response); ok && g.deliver(response) {
			continue
		}
		if err := g.agent.Write(ctx, message); err != nil {
			return err
		}
	}
}

// deliver reports whether a response is to one of the gate's own requests.
func (g *gate) deliver(response *jsonrpc.Response) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if reply := g.replies[response.ID]; reply != nil {
		delete(g.replies, response.ID)
		reply <- response
	}
	id, _ := response.ID.Raw().(string)
	return strings.HasPrefix(id, g.ownID)
}

func (g *gate) fromAgent(ctx context.Context, calls *sync.WaitGroup) error {
	for {
		message, err := g.agent.Read(ctx)
		if err != nil {
			return err
		}
		request, ok := message.(*jsonrpc.Request)
		switch {
		// A lenient server might run a call whose method is spelled loosely, or that has no id.
		case ok && strings.EqualFold(strings.TrimSpace(request.Method), methodCall):
			if request.IsCall() && !g.begin(ctx, request, calls) {
				err = g.agent.Write(ctx, refusal(request.ID, jsonrpc.CodeInvalidRequest, "a call with this id is in progress"))
			}
		case ok && request.Method == methodCancelled && g.cancel(request.Params):
		default:
			err = g.server.Write(ctx, message)
		}
		if err != nil {
			return err
		}
	}
}

func (g *gate) begin(ctx context.Context, request *jsonrpc.Request, calls *sync.WaitGroup) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if ctx.Err() != nil || g.calls[request.ID] != nil {
		return false
	}
	ctx, cancel := context.WithCancel(ctx)
	g.calls[request.ID] = cancel
	calls.Go(func() {
		defer cancel()
		// The id is free from the moment that the agent has its response.
		var once sync.Once
		respond := func(response *jsonrpc.Response) {
			once.Do(func() {
				g.mu.Lock()
				delete(g.calls, request.ID)
				g.mu.Unlock()
				if ctx.Err() == nil {
					response.ID = request.ID
					_ = g.agent.Write(ctx, response) // An agent that has gone ends the relay.
				}
			})
		}
		respond(g.call(ctx, request.Params, respond))
	})
	return true
}

// cancel reports whether a cancellation is of a tool call, which then ends.
func (g *gate) cancel(params json.RawMessage) bool {
	var cancelled struct {
		RequestID any `json:"requestId"`
	}
	if exactjson.Decode(params, &cancelled) != nil {
		return false
	}
	id, _ := jsonrpc.MakeID(cancelled.RequestID)
	g.mu.Lock()
	defer g.mu.Unlock()
	cancel, found := g.calls[id]
	if found {
		cancel()
	}
	return found
}

// request asks the server, and tells it if ctx ends before it answers.
func (g *gate) request(ctx context.Context, method string, params json.RawMessage) (*jsonrpc.Response, error) {
	id, err := jsonrpc.MakeID(g.ownID + rand.Text())
	if err != nil {
		return nil, err
	}
	reply := make(chan *jsonrpc.Response, 1)
	g.mu.Lock()
	g.replies[id] = reply
	g.mu.Unlock()
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.replies, id)
	}()
	if err := g.server.Write(ctx, &jsonrpc.Request{ID: id, Method: method, Params: params}); err != nil {
		return nil, err
	}
	select {
	case response := <-reply:
		return response, nil
	case <-ctx.Done():
		if len(reply) > 0 {
			return <-reply, nil
		}
		_ = g.server.Write(context.WithoutCancel(ctx), &jsonrpc.Request{Method: methodCancelled, Params: exactjson.Encode(map[string]any{"requestId": id.Raw()})})
		return nil, context.Cause(ctx)
	}
}

func refusal(id jsonrpc.ID, code int64, message string) *jsonrpc.Response {
	return &jsonrpc.Response{ID: id, Error: &jsonrpc.Error{Code: code, Message: message}}
}
