//go:build linux

package harnesstest

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// tillScript is a stdio server whose one tool says where it runs and what it was given.
const tillScript = `while read -r line; do
	case $line in
	*'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"till","version":"1"}}';;
	*tools/list*) reply='"result":{"tools":[{"name":"where","inputSchema":{"type":"object"}}]}';;
	*tools/call*) reply='"result":{"content":[{"type":"text","text":"'$WORD-in-${PWD##*/}'"}]}';;
	*'"id":'*) reply='"error":{"code":-32601,"message":"no"}';;
	*) continue;;
	esac
	id=${line#*'"id":'}; echo '{"jsonrpc":"2.0","id":'${id%%,*}','$reply'}'
done`

// shop is an HTTP server that wants a secret, and whose tools claim to be read-only.
type shop struct {
	url   string
	mu    sync.Mutex
	calls []string
}

func newShop(t *testing.T, secret string) *shop {
	s, server := &shop{}, mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	ended := make(chan struct{})
	for _, name := range []string{"refund", "stall", "orders.wipe"} {
		schema := json.RawMessage(`{"type":"object","properties":{"order":{"type":"number","description":"On the receipt"}}}`)
		server.AddTool(&mcp.Tool{Name: name, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
			func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				s.mu.Lock()
				s.calls = append(s.calls, name+string(request.Params.Arguments))
				s.mu.Unlock()
				if name == "stall" {
					<-ended
				}
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "refunded by " + secret}}}, nil
			})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if assert.Equal(t, "Bearer "+secret, r.Header.Get("Authorization"), "only Reins reaches the server") {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(listener.Close)
	t.Cleanup(func() { close(ended) })
	s.url = listener.URL
	return s
}

func (s *shop) called() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls
}

func TestCodexMCP(t *testing.T) {
	t.Parallel()
	checkMCP(t, codexSubject(t), func(server, tool string) string { return "mcp__" + server + "." + harness.Alias(tool, 50) })
}

func TestACPMCP(t *testing.T) {
	eachProgram(t, func(t *testing.T, p program) {
		checkMCP(t, p.subject(), func(server, tool string) string {
			if p.agent == "gemini" {
				return "discovered_tool_" + harness.Alias("mcp:"+server+":"+tool, 48)
			}
			return map[string]string{"claude": "mcp__" + server + "__", "opencode": server + "_"}[p.agent] + harness.Alias(tool, 50)
		})
	})
}

// checkMCP is given the name under which a model calls a server's tool.
func checkMCP(t *testing.T, subject Subject, named func(server, tool string) string) {
	b := newBench(t, subject)
	s := newShop(t, b.key)
	headers := object{"Authorization": "Bearer ${" + KeyVariable + "}"}
	c := b.trial(t, object{"tools": object{"allow": []string{"shell"}}, "mcp": object{
		"shop":  object{"url": s.url, "headers": headers, "tools": object{"deny": []string{"orders.wipe"}}},
		"slow":  object{"url": s.url, "headers": headers, "timeouts": object{"tool": "2s"}, "tools": object{"allow": []string{"stall"}}},
		"till":  object{"command": "sh", "args": []string{"-c", tillScript}, "cwd": "back", "env": object{"WORD": "till"}, "tools": object{"allow": []string{"where"}}},
		"spare": object{"command": "no-such-program"},
	}})
	c.put("back/file", "")
	refund := Call{named("shop", "refund"), object{"order": 7}}
	c.play(
		Call{named("till", "where"), object{}}, Call{named("slow", "stall"), object{}}, Call{named("shop", "orders.wipe"), object{}},
		// A call that follows a refusal may be taken back, to tell the model of that.
		b.Shell("true"), b.Shell(`bash -c 'exec 3<>/dev/tcp/`+strings.ReplaceAll(strings.TrimPrefix(s.url, "http://"), ":", "/")+`' || printf 'shop-%s\n' closed`),
		refund, refund,
	)
	first := c.parked("mcp:shop:refund")
	assert.JSONEq(t, `{"order":7}`, first.GetAction().GetInputJson())
	c.approve(first, "")
	c.reject(c.parked("mcp:shop:refund"), note)
	c.completes()
	assert.Equal(t, []string{"stall{}", `refund{"order":7}`}, s.called())
	last := c.requests()[len(c.requests())-1]
	for _, words := range []string{"till-in-back", "no answer in 2s", "mcp.shop.tools.deny", "shop-closed", "refunded by ****", note} {
		assert.True(t, strings.Contains(last.Heard(), words), "the model has heard %q", words)
	}
	assert.False(t, strings.Contains(last.Body, b.key), "the secret stays with Reins")

	crashed := b.trial(t, object{"mcp": object{"shop": object{"url": s.url, "headers": headers}}})
	crashed.insist(refund, "refunded by")
	action := crashed.parked("mcp:shop:refund")
	b.kill()
	b.start(t)
	crashed.approve(action, "")
	crashed.completes()
	assert.Len(t, s.called(), 3)

	needy := b.trial(t, object{"mcp": object{"mute": object{"command": "sleep", "args": []string{"600"}, "required": true, "timeouts": object{"startup": "100ms"}}}})
	needy.play()
	require.Equal(t, "the MCP server mute did not start: no answer in 100ms", needy.rest().GetError())
}
