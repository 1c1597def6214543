package child

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// hangUpKey finds the channel that is closed when a call's connection is. The SDK does not pass that on.
type hangUpKey struct{}

// endpoint shows each of the plan's servers under its name, with tools and nothing else.
func (r *Run) endpoint(ctx context.Context) http.Handler {
	servers := map[string]*mcp.Server{}
	for i, tool := range r.Tools {
		if servers[tool.Server] == nil {
			servers[tool.Server] = mcp.NewServer(&mcp.Implementation{Name: tool.Server, Version: "1"},
				&mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}})
			servers[tool.Server].AddReceivingMiddleware(r.withSchemas(tool.Server))
		}
		listed := &mcp.Tool{Name: tool.Alias, Description: tool.Description, InputSchema: json.RawMessage(`{"type":"object"}`)}
		servers[tool.Server].AddTool(listed, r.forward(ctx, &r.Tools[i]))
	}
	handler := mcp.NewStreamableHTTPHandler(
		func(request *http.Request) *mcp.Server { return servers[strings.TrimPrefix(request.URL.Path, "/")] },
		&mcp.StreamableHTTPOptions{Stateless: true, MaxRequestBodyBytes: limits.Request},
	)
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		handler.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), hangUpKey{}, request.Context().Done())))
	})
}

// withSchemas puts the server's own schemas into the list of tools. AddTool would panic at one that it dislikes.
func (r *Run) withSchemas(server string) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			result, err := next(ctx, method, request)
			if list, ok := result.(*mcp.ListToolsResult); ok && err == nil {
				list.Tools = slices.Clone(list.Tools)
				for i, tool := range list.Tools {
					list.Tools[i] = &mcp.Tool{Name: tool.Name, Description: tool.Description, InputSchema: r.Tool(server, tool.Name).Schema}
				}
			}
			return result, err
		}
	}
}

func (r *Run) forward(run context.Context, tool *Tool) mcp.ToolHandler {
	return func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		c := &caller{tool: tool, result: make(chan harness.Result, 1)}
		c.gone, _ = ctx.Value(hangUpKey{}).(<-chan struct{})
		r.mcp.tell(func() error { return r.onCall(run, c, request.Params.Arguments) })
		select {
		case result := <-c.result:
			reply := &mcp.CallToolResult{IsError: result.Failed, Content: []mcp.Content{&mcp.TextContent{Text: string(result.Output)}}}
			for _, image := range result.Images {
				reply.Content = append(reply.Content, &mcp.ImageContent{MIMEType: image.Type, Data: image.Data})
			}
			return reply, nil
		case <-c.gone:
		case <-r.mcp.life.Done():
		}
		return nil, errors.New("the call was cut off")
	}
}
