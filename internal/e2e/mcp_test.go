package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv"
)

// toolServer is an MCP server whose tools all claim to be read-only.
func toolServer(handler mcp.ToolHandler, names ...string) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "tools", Version: "1"}, nil)
	for _, name := range names {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, handler)
	}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
}

func serveTools(t *testing.T, handler http.Handler) string {
	listener := httptest.NewServer(handler)
	t.Cleanup(listener.Close)
	return listener.URL
}

func stepsOf(t turn) []document {
	return t.by.Get(fmt.Sprintf("/v1/agents/%s/sessions/%s/turns/%s/trace", t.Agent, t.Session, t.ID)).OK().Items("steps")
}

func TestMCPOverHTTP(t *testing.T) {
	t.Parallel()
	const secret, exact = "made-up-mcp-secret", `{"n":9007199254740993}`
	var mu sync.Mutex
	var sent []string
	tools := toolServer(func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: request.Params.Arguments, Content: []mcp.Content{&mcp.TextContent{Text: "for " + secret}}}, nil
	}, "echo", "stall", "broken", "forbidden")
	url := serveTools(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer "+secret, r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var call struct{ Params struct{ Name string } }
		if _ = json.Unmarshal(body, &call); call.Params.Name != "" {
			mu.Lock()
			sent = append(sent, call.Params.Name)
			mu.Unlock()
		}
		switch call.Params.Name {
		case "stall":
			<-r.Context().Done()
		case "broken":
			http.Error(w, secret, http.StatusServiceUnavailable)
		case "forbidden":
			http.Error(w, secret, http.StatusForbidden)
		default:
			tools.ServeHTTP(w, r)
		}
	}))
	r := start(t, "MCP_TOKEN="+secret)
	apply := func(name, script, server, more string) {
		r.Apply(fmt.Sprintf("name: %s\nharness: {kind: native, model: {provider: scripted, script: [%s, {text: done}]}}\nmcp:\n"+
			"  s: {url: %q, headers: {Authorization: 'Bearer ${MCP_TOKEN}'}, %s}\n%s", name, script, url, server, more))
	}
	apply("a", `{tool: "mcp:s:echo", input: `+exact+`}, {tool: "mcp:s:broken", input: {}}, {tool: "mcp:s:forbidden", input: {}}`,
		"tools: {allow: [broken, forbidden]}", "  spare: {command: no-such-program}\ntools: {terminateOn: [auth]}")
	turn := r.Submit("a", "s", "go")
	id := turn.Parked()
	r.Kill()
	r.Restart()
	r.Approve(id)
	ended, steps := turn.Ended(), stepsOf(turn)
	require.Contains(t, ended.GetError(), "of kind auth", "%s\n%s", steps[1].JSON("result"), steps[2].JSON("result"))
	require.Equal(t, `{"text":"for ****","structured":`+exact+`}`, steps[0].JSON("result"))
	require.Contains(t, steps[1].String("result.error"), "outcome unknown")
	require.Contains(t, r.audited("kind=sandbox.notice")[0].String("message"), "the MCP server spare did not start")

	apply("b", `{tool: "mcp:s:stall", input: {}}`, "timeouts: {tool: 2s}, tools: {allow: [stall]}", "tools: {terminateOn: [transient]}")
	require.Contains(t, r.Submit("b", "s", "go").Ended().GetError(), "of kind transient")
	apply("c", `{tool: "mcp:s:echo", input: {}}`, "enabled: false", "  mute: {command: sleep, args: ['600'], required: true, timeouts: {startup: 100ms}}")
	require.Equal(t, "the MCP server mute did not start: no answer in 100ms", r.Submit("c", "s", "go").Ended().GetError())

	mu.Lock()
	defer mu.Unlock()
	require.Equal(t, []string{"echo", "broken", "forbidden", "stall"}, sent)
	require.NotContains(t, r.Yard.Logs()+r.CLI("audit", "log", "--json").OK()+steps[1].JSON("result")+steps[2].JSON("result"), secret)
}

func TestTheSupportExample(t *testing.T) {
	t.Parallel()
	bin, file := t.TempDir(), filepath.Join(testenv.Root(), "examples", "support", "plan.yaml")
	run(t, exec.Command("go", "build", "-race=false", "-o", bin, filepath.Join(filepath.Dir(file), "orders"))).OK()
	r := start(t, "PATH="+bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	r.CLI("agent", "apply", "-f", file).OK()
	turn := r.Submit("support", "s", "My kettle arrived broken")
	decision := "/v1/pending/" + turn.Parked() + "/decision"
	refusal := r.Post(decision, `{"kind": "approve", "input": {"order": 1042, "cents": 20001}}`).Fails(fault.Invalid)
	require.Contains(t, refusal, "mcp.orders.tools.deny")
	r.Post(decision, `{"kind": "approve", "input": {"order": 1042, "cents": 2000}}`).OK()
	require.Equal(t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, turn.Ended().GetStatus())
	require.Equal(t, "2000", stepsOf(turn)[1].JSON("result.result.structured.refundedCents"))

	require.Equal(t, `{"rule":"mcp.orders.tools.allow: refund when input.cents <= 500","verdict":"allow"}`,
		r.CLI("policy", "test", "-f", file, "mcp:orders:refund", `{"cents": 500}`, "--json").OK())
	require.Equal(t, "deny  tools.deny: shell", r.CLI("policy", "test", "-f", file, "shell", "ls").OK())
}

// recorded is a message of a recorded run.
type recorded struct {
	Role, Content string
	Calls         []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func TestAirlineRunsReplay(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile(testenv.Shared(t, "data/airline-runs.jsonl"))
	require.NoError(t, err)
	reads := []string{"get_reservation_details", "get_user_details", "search_direct_flight", "search_onestop_flight", "list_all_airports", "think", "calculate"}
	writes := []string{"book_reservation", "cancel_reservation", "update_reservation_flights", "update_reservation_baggages", "transfer_to_human_agents"}

	// The model and the tools play one script. Each checks that it is its own turn, and what it was sent.
	var mu sync.Mutex
	var script []recorded
	at := 0
	model := modeltest.New(t, func(request modeltest.Request) []modeltest.Item {
		mu.Lock()
		defer mu.Unlock()
		heard := request.Input[len(request.Input)-1]
		if last := script[at-1]; last.Role == "tool" {
			var result struct{ Text string }
			assert.NoError(t, json.Unmarshal([]byte(heard.Text()), &result))
			assert.Equal(t, last.Content, result.Text)
		} else {
			assert.Contains(t, heard.Text(), last.Content)
		}
		if at == len(script) {
			return []modeltest.Item{modeltest.Say("Goodbye.")}
		}
		var items []modeltest.Item
		if script[at].Content != "" {
			items = append(items, modeltest.Say(script[at].Content))
		}
		for _, call := range script[at].Calls {
			items = append(items, modeltest.Item{Type: "function_call", CallID: call.ID, Name: "mcp__airline__" + call.Function.Name, Arguments: call.Function.Arguments})
		}
		at++
		return items
	}, modeltest.LastOnly())
	url := serveTools(t, toolServer(func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		mu.Lock()
		defer mu.Unlock()
		if assert.Len(t, script[at-1].Calls, 1, "a call ran twice") {
			assert.Equal(t, script[at-1].Calls[0].Function.Name, request.Params.Name)
			assert.JSONEq(t, script[at-1].Calls[0].Function.Arguments, string(request.Params.Arguments))
			at++
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: script[at-1].Content}}}, nil
	}, slices.Concat(reads, writes)...))
	r := start(t, "OPENAI_API_KEY="+model.Key)
	r.Apply(fmt.Sprintf("name: airline\nharness: {kind: native, model: {provider: openai-chat, name: m, baseUrl: %q, apiKeyEnv: OPENAI_API_KEY}}\n"+
		"mcp: {airline: {url: %q, tools: {allow: [%s]}}}", model.URL, url, strings.Join(reads, ", ")))

	// next returns the script's next message and the one before it, and passes over it if it is the user's.
	next := func() (before, message recorded) {
		mu.Lock()
		defer mu.Unlock()
		if before = script[at-1]; at < len(script) {
			if message = script[at]; message.Role == "user" {
				at++
			}
		}
		return before, message
	}
	runs, calls, approvals := 0, int64(0), map[string]bool{}
	for line := range bytes.Lines(data) {
		var run struct{ Messages []recorded }
		require.NoError(t, json.Unmarshal(line, &run))
		mu.Lock()
		script, at = run.Messages, 1
		mu.Unlock()
		runs++
		for _, prompt := next(); prompt.Role != ""; _, prompt = next() {
			require.Equal(t, "user", prompt.Role)
			turn := r.Submit("airline", fmt.Sprint("run", runs), prompt.Content)
			state := turn.wait()
			for ; len(state.GetPendingIds()) > 0; state = turn.wait() {
				id := state.GetPendingIds()[0]
				asked, result := next()
				require.Equal(t, "tool", result.Role, "the call ran before its approval")
				action := r.Get("/v1/pending/" + id).OK()
				require.Equal(t, "mcp:airline:"+asked.Calls[0].Function.Name, action.String("action.tool"))
				require.JSONEq(t, asked.Calls[0].Function.Arguments, action.JSON("action.input"))
				approvals[id] = true
				r.Approve(id)
			}
			require.Equal(t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, state.GetStatus(), "%v", state)
			calls += state.GetUsage().GetToolCalls()
		}
	}
	require.Empty(t, model.Refusals())
	require.Equal(t, []int{30, 181, 48}, []int{runs, int(calls), len(approvals)})
}
