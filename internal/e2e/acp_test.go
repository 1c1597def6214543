//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// ownAgent is an ACP program that Reins does not know. It runs the file "play" for each prompt, and keeps what it
// is sent in "got". The real programs are tested in package harnesstest.
const ownAgent = `
next() { IFS= read -r line && printf '%s\n' "$line" >> got; }
update() { printf '{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{%s}}}\n' "$1"; }
say() { update '"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}'; }
call='"toolCallId":"c","kind":"execute","title":"ls","rawInput":{"command":"ls"}'
always='{"optionId":"allow","kind":"allow_always","name":"Yes"}'
once='{"optionId":"b","kind":"allow_once","name":"Yes"},{"optionId":"c","kind":"reject_once","name":"No"}'
ask() { echo '{"jsonrpc":"2.0","id":"r","method":"session/request_permission","params":{"sessionId":"s","toolCall":{'"$call"'},"options":['"$1"']}}'; }
ran() { update '"sessionUpdate":"tool_call_update",'"$call"',"status":"completed","content":[{"type":"content","content":{"type":"text","text":"'"$1"'"}}]'; }
id() { expr "$line" : '{"jsonrpc":"2.0","id":\([0-9]*\),"method"'; }
reply() { echo '{"jsonrpc":"2.0","id":'"$1"',"result":'"$2"'}'; }
answer() { while next; do case $line in *'"id":"r"'*) return;; *ping*) reply "$(id)" '{}';; esac; done; }
while next; do
	id=$(id)
	case $line in
	*'"initialize"'*) reply $id '{"protocolVersion":1,"agentCapabilities":{"loadSession":true,"mcpCapabilities":{"http":true}}}';;
	*'"session/new"'* | *'"session/load"'*) reply $id '{"sessionId":"s","modes":{"currentModeId":"wild","availableModes":[{"id":"ask","name":"Ask"}]}}';;
	*'"session/set_mode"'*) reply $id '{}';;
	*'"session/prompt"'*) case $line in *refused*) say done;; *) . ./play;; esac; reply $id '{"stopReason":"end_turn"}';;
	esac
done`

func startOwnAgent(t *testing.T) *coder {
	t.Helper()
	c := &coder{reins: start(t)}
	var err error
	c.workspace, err = c.Yard.Mkdir("workspace")
	require.NoError(t, err)
	c.writeFile("agent.sh", ownAgent)
	return c
}

func (c *coder) planOwn(harness, more string) {
	c.t.Helper()
	c.Apply(fmt.Sprintf("name: coder\nworkspace: {root: %q}\nharness: {kind: acp, command: [sh, agent.sh], %s}\n%s", c.workspace, harness, more))
}

func (c *coder) plays(script string) turn {
	c.t.Helper()
	c.writeFile("play", script)
	c.writeFile("got", "")
	return c.prompt("/go")
}

func TestAnACPProgramRunsOnlyWhatItAsksFor(t *testing.T) {
	t.Parallel()
	c := startOwnAgent(t)
	c.planOwn("mode: careful", "")
	assert.Contains(t, c.plays("say done").Ended().GetError(), `has no mode "careful"`)
	assert.NotContains(t, c.file("got"), "session/prompt")

	c.planOwn("mode: ask", "")
	assert.Contains(t, c.plays("ran oops").Ended().GetError(), "ran something without approval: execute ls")
	assert.Contains(t, c.plays(`update '"sessionUpdate":"current_mode_update","currentModeId":"wild"'`).Ended().GetError(), "left the mode")
	assert.Contains(t, c.plays("echo last words >&2; exit 3").Ended().GetError(), "last words")

	turn := c.plays(`ask "$always"; answer`)
	c.completes(turn)
	assert.Contains(t, c.steps(turn)[0].JSON("result"), "no way to allow this call just once")
	assert.Contains(t, c.file("got"), `"outcome":"cancelled"`)

	turn = c.plays(`ask "$always,$once"; answer`)
	c.CLI("inbox", "reject", turn.Parked(), "--note", "not now").OK()
	c.completes(turn)
	assert.Regexp(t, `(?s)session/cancel.*"outcome":"cancelled".*session/prompt.*not now`, c.file("got"))

	// The grant is Reins's own, so the program is asked, and answered "once", each time.
	turn = c.plays(`for i in 1 2; do ask "$always,$once"; answer; ran fine; done; say done`)
	c.Post("/v1/pending/"+turn.Parked()+"/decision", `{"kind": "approve", "forSession": true}`).OK()
	c.completes(turn)
	assert.Equal(t, 2, strings.Count(c.file("got"), `"optionId":"b"`))
	assert.Len(t, c.steps(turn), 2)
}

func TestATwentyMegabyteLineIsVisiblyCut_Field24(t *testing.T) {
	t.Parallel()
	c := startOwnAgent(t)
	c.planOwn("alwaysAsks: true, rawEvents: true", "tools: {allow: [shell]}")
	turn := c.plays(`big=$(head -c 20000000 /dev/zero | tr '\0' x); ask "$once"; answer; ran "$big"; say "$big"`)
	ended := turn.Ended()
	require.Equal(t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, ended.GetStatus(), ended.GetError())
	assert.True(t, strings.Contains(ended.GetText(), "[cut: 19737856 bytes]"))
	assert.True(t, strings.Contains(c.steps(turn)[0].String("result.output"), "[cut: 19737856 bytes]"))

	// A plain gRPC client takes replies of up to 4 MB.
	plain := c.rawConnection()
	_, err := runtimev1.NewRuntimeServiceClient(plain).GetTurnTrace(c.Context(), &runtimev1.GetTurnTraceRequest{Agent: turn.Agent, Session: turn.Session, TurnId: turn.ID})
	assert.NoError(t, err)
	_, err = auditv1.NewAuditServiceClient(plain).ListEntries(c.Context(), &auditv1.ListEntriesRequest{Limit: 500})
	assert.NoError(t, err)
}

const findShop = `shop=$(sed -n 's/.*"url":"\([^"]*\)".*/\1/p' got | tail -n 1); `

func TestRawFramesHoldNoSecret(t *testing.T) {
	t.Parallel()
	c := startOwnAgent(t)
	c.planOwn(`alwaysAsks: true, rawEvents: true, model: {provider: openai-chat, baseUrl: `+quote(modeltest.New(t, nil).URL)+"}",
		"mcp: {shop: {url: "+serveTools(t, toolServer(nil, "refund"))+"}}")
	c.completes(c.plays(findShop + `update '"sessionUpdate":"notice","text":"'"$shop"' and '"$OPENAI_API_KEY"'"'; say done`))
	events, err := c.Runtime.WatchAgent(c.Context(), &runtimev1.WatchAgentRequest{Agent: "coder", Kinds: []string{"raw"}, Cursor: "0"})
	require.NoError(t, err)
	for {
		reply, err := events.Recv()
		require.NoError(t, err)
		if frame := reply.GetEvent().GetRawFrame().GetFrameJson(); frame != "" {
			assert.Contains(t, frame, `"text":"[secret]/shop and [secret]"`)
			return
		}
	}
}

func TestRunNamesAnACPAgent(t *testing.T) {
	t.Parallel()
	r := start(t)
	for agent, advice := range map[string]string{"claude": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY", "opencode": "--model"} {
		command := r.Command("run", "--harness", agent, "go")
		command.Dir = t.TempDir()
		refused := run(t, command)
		assert.Contains(t, refused.Stderr, advice)
		assert.NotContains(t, refused.Stderr, "--use-login")

		example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "acp", agent+".yaml"))
		require.NoError(t, err)
		_, err = plan.Parse(example)
		assert.NoError(t, err)
	}
}
