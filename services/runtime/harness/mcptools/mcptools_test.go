package mcptools

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
)

type request struct {
	ID     json.RawMessage
	Method string
}

// shop is an HTTP server that keeps sessions and has one tool. instead may answer a request in its place.
type shop struct {
	*httptest.Server
	set     harness.Toolset
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	calls   atomic.Int32
}

func newShop(t *testing.T, instead func(http.ResponseWriter, request) bool) *shop {
	s := &shop{}
	s.forgetSessions()
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var asked request
		_ = json.Unmarshal(body, &asked)
		if w.Header().Set("Content-Type", "application/json"); instead == nil || !instead(w, asked) {
			s.handler.Load().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	sets, err := New(Options{Plan: &plan.Plan{MCP: map[string]plan.MCPServer{"shop": {URL: s.URL, Required: true}}}})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, harness.CloseAll(sets)) })
	s.set = sets[0]
	return s
}

func (s *shop) forgetSessions() {
	server := mcp.NewServer(&mcp.Implementation{Name: "shop", Version: "1"}, nil)
	server.AddTool(&mcp.Tool{Name: "refund", InputSchema: json.RawMessage(`{"type":"object"}`)}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("refund ", s.calls.Add(1))}}}, nil
	})
	s.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

// refund lists the tools now, and returns the call.
func (s *shop) refund(t *testing.T) func() harness.Result {
	tools, err := s.set.Tools(t.Context(), nil)
	require.NoError(t, err)
	return func() harness.Result {
		result, err := tools[0].Run(t.Context(), nil, harness.Step{Input: json.RawMessage("{}")})
		require.NoError(t, err)
		return result
	}
}

func TestACallRunsOnceAfterItsServerForgotTheSession(t *testing.T) {
	t.Parallel()
	s := newShop(t, nil)
	refund := s.refund(t)
	s.forgetSessions()
	assert.JSONEq(t, `{"text":"refund 1"}`, string(refund().Output))
	assert.JSONEq(t, `{"text":"refund 2"}`, string(refund().Output))
}

func TestACallThatCouldNotBeSentIsKnownNotToHaveRun(t *testing.T) {
	t.Parallel()
	s := newShop(t, nil)
	s.Config.SetKeepAlivesEnabled(false)
	refund := s.refund(t)
	s.Close()
	result := refund()
	assert.Contains(t, string(result.Output), "not run")
	assert.Equal(t, harness.Result{Output: result.Output, Failed: true, Kind: harness.ErrorTransient}, result)
}

func TestABadReplyIsAFailureAndIsNotReadWithoutEnd(t *testing.T) {
	t.Parallel()
	flood := func(status int) func(http.ResponseWriter, request) {
		return func(w http.ResponseWriter, _ request) {
			w.WriteHeader(status)
			for piece, sent := make([]byte, 1<<20), 0; sent < 4*maxReply; sent += len(piece) {
				if _, err := w.Write(piece); err != nil {
					return
				}
			}
			t.Error("all of a huge reply was read")
		}
	}
	result := func(text string) func(http.ResponseWriter, request) {
		return func(w http.ResponseWriter, asked request) {
			_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":%s}`, asked.ID, text)
		}
	}
	for name, reply := range map[string]func(http.ResponseWriter, request){
		"huge": flood(http.StatusOK), "huge error": flood(http.StatusNotImplemented),
		"cut": result(`{"content":[`), "null content": result(`{"content":[null]}`), "a number": result("7"),
	} {
		t.Run(name, func(t *testing.T) {
			var sent atomic.Int32
			got := newShop(t, func(w http.ResponseWriter, asked request) bool {
				if asked.Method == "tools/call" {
					sent.Add(1)
					reply(w, asked)
				}
				return asked.Method == "tools/call"
			}).refund(t)()
			assert.True(t, got.Failed && got.Unknown, "%s", got.Output)
			assert.EqualValues(t, 1, sent.Load())
		})
	}
}

func TestAListOfToolsIsBoundedInBytes(t *testing.T) {
	t.Parallel()
	var pages atomic.Int32
	s := newShop(t, func(w http.ResponseWriter, asked request) bool {
		if asked.Method != "tools/list" {
			return false
		}
		page, next := pages.Add(1), ""
		if page < 3 {
			next = fmt.Sprint(page)
		}
		_, _ = fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,"result":{"nextCursor":%q,"tools":[{"name":"t%d","description":"%s"}]}}`,
			asked.ID, next, page, strings.Repeat("x", maxListBytes/2))
		return true
	})
	_, err := s.set.Tools(t.Context(), nil)
	require.ErrorContains(t, err, "more than 4 MiB")
}
