// Package mcpserver offers the inbox as MCP tools: one set to an agent that asks, another to an assistant that decides.
// No caller gets both, so none can approve what it asked for.
package mcpserver

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/safetext"
)

// Tools makes MCP servers whose calls end when its context does.
type Tools struct {
	ctx     context.Context
	client  *client.Client
	version string
	// ask holds what every ask shares.
	ask *runtimev1.CreateAskRequest
	// busy is read-locked by each call.
	busy sync.RWMutex
}

// New returns tools that call Reins through a client.
func New(ctx context.Context, reins *client.Client, version string, ask *runtimev1.CreateAskRequest) *Tools {
	return &Tools{ctx: ctx, client: reins, version: version, ask: ask}
}

// Close waits for the calls in progress, which withdraw their asks once the context has ended. No other starts.
func (t *Tools) Close() { t.busy.Lock() }

func (t *Tools) server(instructions string) *mcp.Server {
	return mcp.NewServer(&mcp.Implementation{Name: "reins", Version: t.version},
		&mcp.ServerOptions{Instructions: instructions, Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
}

// add offers a tool. The SDK's typed handlers are not used, since arguments must stay the text that was sent.
func add[Arguments any](t *Tools, server *mcp.Server, tool *mcp.Tool, schema string, run func(context.Context, *mcp.CallToolRequest, Arguments) ([]byte, error)) {
	tool.InputSchema = jsontext.Value(schema)
	server.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if !t.busy.TryRLock() {
			return nil, errors.New("the server is stopping")
		}
		defer t.busy.RUnlock()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(t.ctx, cancel)()
		if from := callerOf(request); from != nil {
			defer context.AfterFunc(from.request, cancel)()
			ctx = withToken(ctx, from.secret)
		}

		var arguments Arguments
		var result []byte
		var err error
		if len(request.Params.Arguments) > 0 {
			err = json.Unmarshal(request.Params.Arguments, &arguments, json.RejectUnknownMembers(true))
		}
		if err == nil {
			result, err = run(ctx, request, arguments)
		}
		if err != nil {
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: Explain(err)}}}, nil
		}
		return &mcp.CallToolResult{StructuredContent: jsontext.Value(result), Content: []mcp.Content{&mcp.TextContent{Text: safetext.JSON(string(result))}}}, nil
	})
}

func withToken(ctx context.Context, secret string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+secret)
}

// rest is a reply as REST would send it.
func rest(message proto.Message, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return restjson.Marshal(message)
}

// Explain puts an error into words for a model.
func Explain(err error) string {
	if refused, ok := errors.AsType[*client.NotApprovedError](err); ok {
		resolution := refused.Pending.GetResolution()
		text := "Not approved: the request was " + view.Outcome(resolution) + ". Do not do it another way."
		if resolution.GetNote() != "" {
			text += " Their note: " + resolution.GetNote()
		}
		return text
	}
	if lost, ok := errors.AsType[*client.Error](err); ok && lost.Resolution != nil {
		return lost.Message + ": it was " + view.Outcome(lost.Resolution) + "."
	}
	return err.Error()
}
