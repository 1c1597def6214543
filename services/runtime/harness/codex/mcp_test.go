//go:build linux

package codex_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// mcpServer offers one tool that claims to be read-only, and keeps the calls and resource reads it gets.
type mcpServer struct {
	mutex sync.Mutex
	got   []string
}

func (s *mcpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
		Params struct{ Arguments json.RawMessage }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || r.Header.Get("X-Team") != "a" {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	result := object{}
	switch {
	case request.ID == nil:
		w.WriteHeader(http.StatusAccepted)
		return
	case request.Method == "initialize":
		result = object{"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}, "resources": object{}}, "serverInfo": object{"name": "docs", "version": "1"}}
	case request.Method == "tools/list":
		result["tools"] = []object{{"name": "look", "inputSchema": object{"type": "object"}, "annotations": object{"readOnlyHint": true}}}
	default:
		s.mutex.Lock()
		s.got = append(s.got, request.Method+" "+string(request.Params.Arguments))
		s.mutex.Unlock()
		result["content"] = []object{{"type": "text", "text": strings.Repeat("found ", 100_000)}}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(object{"jsonrpc": "2.0", "id": request.ID, "result": result})
}

func TestMCPIsReachedOnlyThroughTheGate(t *testing.T) {
	t.Parallel()
	docs := &mcpServer{}
	listener := httptest.NewServer(docs)
	t.Cleanup(listener.Close)
	const exact = `{"n":9007199254740993}`
	moves := []modeltest.Script{
		modeltest.Use("read_mcp_resource", object{"server": "docs", "uri": "docs://a"}),
		modeltest.Use("list_mcp_resources", object{}),
		modeltest.Reply(modeltest.Call("mcp__docs.look", json.RawMessage(exact))),
		modeltest.Use("mcp__docs.look", object{}),
	}
	f := newFixture(t, "", plays{"go": moves}, listener.Listener.Addr().String())
	f.options.MCP = map[string]child.MCPServer{"docs": {URL: listener.URL, Headers: map[string]string{"X-Team": "a"}, StartupTimeout: time.Minute, ToolTimeout: time.Minute},
		"spare": {Command: "no-such-program", Optional: true}}

	f.refuse = true
	assert.Equal(t, []string{"mcp:docs:look", "mcp:docs:look"}, f.run("go").tools())
	assert.Contains(t, f.model.Last().Heard(), "MCP resources are not available")

	f.refuse = false
	turn := f.run("go")
	require.Len(t, turn.results, 2)
	assert.Equal(t, exact, string(turn.calls[0].Input))
	assert.False(t, turn.results[0].Failed)
	assert.True(t, strings.Contains(string(turn.results[0].Output), "[cut: "))
	docs.mutex.Lock()
	defer docs.mutex.Unlock()
	assert.Equal(t, []string{"tools/call " + exact, "tools/call {}"}, docs.got)
}
