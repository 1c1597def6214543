package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
)

const (
	bankVariable = "E2E_MCP_BANK"
	oldMCP       = "2025-06-18"
	newMCP       = "2026-07-28"
)

// With bankVariable set, the test binary is an MCP server that knows nothing of Reins. It logs its payments to that file.
func init() {
	ledger := os.Getenv(bankVariable)
	if ledger == "" {
		return
	}
	text := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	bank := mcp.NewServer(&mcp.Implementation{Name: "bank", Version: "1"}, &mcp.ServerOptions{PageSize: 1})
	bank.AddTool(&mcp.Tool{Name: "pay", Description: "Sends money", InputSchema: json.RawMessage(`{"type":"object","required":["to"],"properties":{"to":{"type":"integer"}}}`)},
		func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			before, _ := os.ReadFile(ledger)
			return text("paid " + string(request.Params.Arguments)), os.WriteFile(ledger, fmt.Appendf(before, "%s\n", request.Params.Arguments), 0o600)
		})
	bank.AddTool(&mcp.Tool{Name: "get_env", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return text(strings.Join(os.Environ(), "\n")), nil
		})
	bank.AddTool(&mcp.Tool{Name: "hang", InputSchema: json.RawMessage(`{"type":"object","$ref":"elsewhere.json"}`)},
		func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			_ = os.WriteFile(ledger+".began", nil, 0o600)
			<-ctx.Done()
			return text(""), os.WriteFile(ledger+".cancelled", nil, 0o600)
		})
	bank.AddPrompt(&mcp.Prompt{Name: "greet"}, func(context.Context, *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
		return &mcp.GetPromptResult{Description: "hello", Messages: []*mcp.PromptMessage{}}, nil
	})
	_ = bank.Run(context.Background(), &mcp.StdioTransport{})
	os.Exit(0)
}

// mcpUser is the official SDK's client.
type mcpUser struct {
	*mcp.ClientSession
	t        *testing.T
	progress chan string
}

func connectMCP(t *testing.T, transport mcp.Transport, version string) *mcpUser {
	t.Helper()
	u := &mcpUser{t: t, progress: make(chan string, 100)}
	var err error
	u.ClientSession, err = mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, note *mcp.ProgressNotificationClientRequest) {
			u.progress <- note.Params.Message
		},
	}).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
	require.NoError(t, err)
	t.Cleanup(func() { _ = u.Close() })
	require.Equal(t, version, u.InitializeResult().ProtocolVersion)
	return u
}

func (u *mcpUser) tools() (names []string) {
	u.t.Helper()
	for tool, err := range u.Tools(u.t.Context(), nil) {
		require.NoError(u.t, err)
		names = append(names, tool.Name)
	}
	return names
}

// begin starts a call. The function that it returns waits for the result's text, which starts "error: " if it is one.
func (u *mcpUser) begin(ctx context.Context, tool, arguments string) func() string {
	done := make(chan string, 1)
	go func() {
		params := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments), Meta: mcp.Meta{"progressToken": tool}}
		result, err := u.CallTool(ctx, params)
		if err != nil {
			done <- "error: " + err.Error()
			return
		}
		var texts []string
		for _, content := range result.Content {
			texts = append(texts, content.(*mcp.TextContent).Text)
		}
		if result.IsError {
			texts[0] = "error: " + texts[0]
		}
		done <- strings.Join(texts, "\n")
	}()
	return func() string { return <-done }
}

func (u *mcpUser) call(tool, arguments string) string {
	return u.begin(u.t.Context(), tool, arguments)()
}

func (r *reins) awaitOnlyPending(t *testing.T) string {
	t.Helper()
	for deadline := time.Now().Add(patience / 2); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if items := r.Get("/v1/pending").OK().Items("items"); len(items) == 1 {
			return items[0].String("id")
		}
	}
	require.FailNow(t, "the inbox did not come to hold one request")
	return ""
}

// givesUp checks that a request is withdrawn when its call is cancelled, or when leave is called instead.
func (r *reins) givesUp(t *testing.T, u *mcpUser, tool, arguments string, leave func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	u.begin(ctx, tool, arguments)
	id := r.awaitOnlyPending(t)
	if leave == nil {
		leave = cancel
	}
	leave()
	assert.Equal(t, "withdrawn", r.Get("/v1/pending/"+id+"?wait=30s").OK().String("resolution.reason"))
}

// piped starts a command as an MCP server, and also returns a way to vanish on it without a word.
func piped(t *testing.T, command *exec.Cmd, version string) (u *mcpUser, vanish func()) {
	t.Helper()
	in, err := command.StdinPipe()
	require.NoError(t, err)
	out, err := command.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	return connectMCP(t, &mcp.IOTransport{Reader: out, Writer: in}, version), func() {
		_, _ = in.Close(), out.Close()
		_ = command.Wait()
	}
}

func TestMCPAgentAsksAndAssistantDecides(t *testing.T) {
	t.Parallel()
	r := start(t)
	agent, vanish := piped(t, r.Command("mcp", "--agent", "coder"), newMCP)
	assistant, _ := piped(t, r.NewToken("ann", "decide").Command("mcp", "--decide"), oldMCP)
	assert.Equal(t, []string{"ask_person", "report_result", "request_approval"}, agent.tools(), "the admin's token gives no more")
	assert.Equal(t, []string{"approve", "list_pending", "reject", "show_pending", "show_trace"}, assistant.tools())

	wait := agent.begin(t.Context(), "request_approval", `{"prompt":"Pay?","tool":"pay","input":{"to":9007199254740993}}`)
	id := r.awaitOnlyPending(t)
	assert.Contains(t, <-agent.progress, "Waiting")
	assert.Contains(t, assistant.call("list_pending", `{}`), `{"to":9007199254740993}`)
	assert.Regexp(t, "^error: .*imput", assistant.call("approve", `{"id":"`+id+`","imput":{}}`))
	assert.Contains(t, assistant.call("approve", `{"id":"`+id+`","input":{"to":9007199254740995}}`), `"answered"`)
	assert.Equal(t, `{"by":"ann","id":"`+id+`","input":{"to":9007199254740995}}`, wait())
	assert.Regexp(t, "^error: .*approved by ann", assistant.call("reject", `{"id":"`+id+`"}`))
	assert.Equal(t, `{"recorded":true}`, agent.call("report_result", `{"id":"`+id+`","result":"sent"}`))
	assert.Contains(t, r.CLI("token", "list").OK(), "coder")

	wait = agent.begin(t.Context(), "ask_person", `{"question":"Which?"}`)
	assistant.call("reject", `{"id":"`+r.awaitOnlyPending(t)+`","note":"Neither"}`)
	assert.Regexp(t, "^error: .*rejected by ann.*Neither", wait())

	r.givesUp(t, agent, "ask_person", `{"question":"Still there?"}`, nil)
	r.givesUp(t, agent, "ask_person", `{"question":"And now?"}`, vanish)
}

func TestMCPWaitsForTheEditThatAQuorumApproves(t *testing.T) {
	t.Parallel()
	r := start(t)
	self, err := os.Executable()
	require.NoError(t, err)
	ann, bo := r.Member("ann"), r.Member("bo")
	editAndAgree := func() {
		bo.Approve(ann.Decide(r.awaitOnlyPending(t), `{"kind": "approve", "input": {"to": 2}}`).OK().String("resolution.supersededBy"))
	}

	agent, _ := piped(t, r.Command("mcp", "--quorum", "2"), newMCP)
	wait := agent.begin(t.Context(), "request_approval", `{"prompt":"Pay?","tool":"pay","input":{"to":1}}`)
	editAndAgree()
	assert.Contains(t, wait(), `"input":{"to":2}`)

	ledger := filepath.Join(t.TempDir(), "ledger")
	gated, _ := piped(t, withEnv(r.Command("mcp", "gate", "--quorum", "2", "--", self), bankVariable+"="+ledger), newMCP)
	wait = gated.begin(t.Context(), "pay", `{"to":1}`)
	editAndAgree()
	assert.Contains(t, wait(), "An approver changed")
	assert.Equal(t, `{"to":2}`+"\n", contentOf(t, ledger))
}

type bearer string

func (b bearer) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if b != "" {
		request.Header.Set("Authorization", "Bearer "+string(b))
	}
	return http.DefaultTransport.RoundTrip(request)
}

func TestMCPOverHTTPUsesOnlyTheCallersToken(t *testing.T) {
	t.Parallel()
	r := start(t)
	server := unattended(t, r.Command("mcp", "--listen", "127.0.0.1:0"))
	url := server.Expect(`(http://\S+)\n`)
	over := func(token, version string) *mcpUser {
		return connectMCP(t, &mcp.StreamableClientTransport{Endpoint: url, HTTPClient: &http.Client{Transport: bearer(token)}, MaxRetries: -1}, version)
	}
	for _, token := range []string{"", "made-up", r.Token, r.NewToken("both", "ask", "decide").Token} {
		reply, err := (&http.Client{Transport: bearer(token)}).Post(url, "application/json", strings.NewReader(`{}`))
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		assert.Equal(t, http.StatusUnauthorized, reply.StatusCode)
	}

	bot, ann := r.NewToken("bot", "ask"), r.NewToken("ann", "decide")
	var agent *mcpUser
	for _, version := range []string{oldMCP, newMCP} {
		agent = over(bot.Token, version)
		assert.Regexp(t, "^error: .*unknown tool", agent.call("approve", `{"id":"p"}`))
		wait := agent.begin(t.Context(), "ask_person", `{"question":"How many?","schema":{"type":"integer"}}`)
		id := r.awaitOnlyPending(t)
		assert.Contains(t, <-agent.progress, "Waiting")
		over(ann.Token, version).call("approve", `{"id":"`+id+`","input":9007199254740993}`)
		assert.Equal(t, `{"answer":9007199254740993,"by":"ann","id":"`+id+`"}`, wait())
		r.givesUp(t, agent, "ask_person", `{"question":"Still there?"}`, nil)
	}
	r.givesUp(t, agent, "ask_person", `{"question":"And now?"}`, func() {
		require.NoError(t, server.command.Process.Signal(syscall.SIGTERM))
		server.Exits(0)
	})
}

func TestMCPGateHoldsToolCallsAndPassesTheRest(t *testing.T) {
	t.Parallel()
	r := start(t)
	self, err := os.Executable()
	require.NoError(t, err)
	for _, version := range []string{oldMCP, newMCP} {
		ledger := filepath.Join(t.TempDir(), "ledger")
		agent, vanish := piped(t, withEnv(r.Command("mcp", "gate", "--allow", "get_*", "--", self), bankVariable+"="+ledger), version)
		assert.Equal(t, "bank", agent.InitializeResult().ServerInfo.Name)
		assert.Regexp(t, "^error: .*unknown tool", agent.call("steal", `{}`))
		env := agent.call("get_env", `{}`)
		assert.Contains(t, env, bankVariable)
		assert.NotContains(t, env, "REINS_TOKEN")

		wait := agent.begin(t.Context(), "pay", `{"to":9007199254740993,"memo":1.10}`)
		id := r.awaitOnlyPending(t)
		assert.Contains(t, <-agent.progress, "Waiting")
		assert.Equal(t, `{"to":9007199254740993,"memo":1.10}`, r.Get("/v1/pending/"+id).OK().JSON("action.input"))
		assert.Equal(t, []string{"get_env", "hang", "pay"}, agent.tools())
		prompt, err := agent.GetPrompt(t.Context(), &mcp.GetPromptParams{Name: "greet"})
		require.NoError(t, err)
		assert.Equal(t, "hello", prompt.Description)
		assert.NoFileExists(t, ledger)
		r.Approve(id)
		assert.Equal(t, `paid {"to":9007199254740993,"memo":1.10}`, wait())

		wait = agent.begin(t.Context(), "pay", `{"to":1}`)
		edited := r.awaitOnlyPending(t)
		r.CLI("inbox", "approve", edited, "--input", `{"to":"me"}`).refused("to")
		r.CLI("inbox", "approve", edited, "--input", `{"to":9007199254740995}`).OK()
		assert.Regexp(t, `^paid \{"to":9007199254740995\}\nAn approver changed`, wait())

		wait = agent.begin(t.Context(), "pay", `{"to":2}`)
		r.CLI("inbox", "reject", r.awaitOnlyPending(t), "--note", "Not them").OK()
		assert.Regexp(t, "^error: Not approved.*Not them", wait())
		assert.Regexp(t, "^error: .*duplicate", agent.call("pay", `{"to":3,"to":4}`))

		ctx, cancel := context.WithCancel(t.Context())
		agent.begin(ctx, "hang", `{}`)
		hung := r.awaitOnlyPending(t)
		r.Post("/v1/pending/"+hung+"/decision", `{"kind":"approve","input":{"unchecked":1}}`).Fails(fault.Invalid)
		r.Post("/v1/pending/"+hung+"/decision", `{"kind":"approve","forSession":true}`).OK()
		appears := func(path string) {
			require.EventuallyWithT(t, func(t *assert.CollectT) { assert.FileExists(t, path) }, patience/2, 5*time.Millisecond)
		}
		appears(ledger + ".began")
		require.NoError(t, os.Remove(ledger+".began"))
		agent.begin(ctx, "hang", `{}`)
		appears(ledger + ".began")
		cancel()
		appears(ledger + ".cancelled")

		r.givesUp(t, agent, "pay", `{"to":5}`, nil)
		r.givesUp(t, agent, "pay", `{"to":6}`, vanish)
		assert.Equal(t, `{"to":9007199254740993,"memo":1.10}`+"\n"+`{"to":9007199254740995}`+"\n", contentOf(t, ledger))
		assert.Contains(t, r.Get("/v1/pending/"+id+"/trace").OK().JSON("steps.0.result"), "paid")
		assert.Contains(t, r.Get("/v1/pending/"+hung+"/trace").OK().JSON("steps.0.result"), "outcome is unknown")
	}
}

func TestMCPGateLetsNoOddCallThrough(t *testing.T) {
	t.Parallel()
	r := start(t)
	heard := filepath.Join(t.TempDir(), "heard")
	command := r.Command("mcp", "gate", "--", "sh", "-c", `cat > "$0"; exit`, heard)
	in, err := command.StdinPipe()
	require.NoError(t, err)
	gate := unattended(t, command)
	const ping = `{"jsonrpc":"2.0","id":9007199254740993,"method":"ping"}`
	_, err = fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"tools/call","params":{"name":"pay"}}`+"\n"+ping+"\n"+
		`{"jsonrpc":"2.0","id":2,"method":"Tools/Call","params":{"name":"pay","arguments":{},"Arguments":{"to":1}}}`)
	require.NoError(t, err)
	gate.Expect(`"id":2,"error".*Arguments`)
	require.NoError(t, in.Close())
	gate.Exits(0)
	assert.Equal(t, ping+"\n", contentOf(t, heard))
}
