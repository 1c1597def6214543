//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/modeltest"
)

// tally leaves a line in the file "count" each time that it runs.
const tally = "echo x >> count"

func tallying() plays { return plays{"go": {modeltest.Shell(tally)}} }

func TestCodexApprove(t *testing.T) {
	withAndWithoutCrash(t, tallying(), func(t *testing.T, c *coder, pause func()) {
		turn := c.prompt("go")
		id := turn.Parked()
		action := c.Get("/v1/pending/" + id).OK()
		assert.Equal(t, "shell", action.String("action.tool"))
		assert.JSONEq(t, fmt.Sprintf(`{"command": %q, "cwd": %q}`, tally, c.workspace), action.JSON("action.input"))
		c.Post("/v1/pending/"+id+"/decision", `{"kind": "approve", "input": {"command": "ls"}}`).Fails(fault.Invalid)

		pause()
		assert.Equal(t, id, turn.Parked())
		assert.Empty(t, c.file("count"))
		c.CLI("inbox", "approve", id).OK()
		c.completes(turn)

		assert.Equal(t, "x\n", c.file("count"))
		assert.Len(t, c.Get("/v1/pending?status=all").OK().Items("items"), 1)
		steps := c.steps(turn)
		require.Len(t, steps, 1)
		assert.Equal(t, "done", steps[0].String("status"))
		assert.NotRegexp(t, `rejected|by user|turn_aborted`, c.model.Last().Heard())
		assert.Empty(t, c.processes())

		c.completes(c.prompt("and now?"))
		assert.Contains(t, c.model.Last().Body, `"text":"done"`, "the next turn has the whole conversation")
	})
}

func TestCodexRejectWithNote(t *testing.T) {
	withAndWithoutCrash(t, tallying(), func(t *testing.T, c *coder, pause func()) {
		turn := c.prompt("go")
		id := turn.Parked()
		pause()
		c.CLI("inbox", "reject", id, "--note", "use the other file").OK()
		c.completes(turn)

		assert.Empty(t, c.file("count"))
		assert.Contains(t, c.model.Requests()[1].Heard(), "use the other file", "the note comes with the rejection")
		assert.Equal(t, 1, strings.Count(c.model.Last().Heard(), "use the other file"))
		steps := c.steps(turn)
		require.Len(t, steps, 1)
		assert.Contains(t, steps[0].String("result.error"), "rejected")
	})
}

func TestCodexApproveForSession(t *testing.T) {
	script := plays{"go": {modeltest.Shell(tally), modeltest.Shell(tally)}, "other": {modeltest.Shell(tally + " ")}}
	withAndWithoutCrash(t, script, func(t *testing.T, c *coder, pause func()) {
		turn := c.prompt("go")
		id := turn.Parked()
		pause()
		c.CLI("inbox", "approve", id, "--for-session").OK()
		c.completes(turn)
		assert.Len(t, c.steps(turn), 2, "each use is recorded")
		pause()
		c.completes(c.prompt("go"))
		c.prompt("other").Parked()
		c.Submit("coder", "another session", "go").Parked()
		assert.Equal(t, "x\nx\nx\nx\n", c.file("count"))
	})
}

func TestCodexRejectAndCancel(t *testing.T) {
	withAndWithoutCrash(t, tallying(), func(t *testing.T, c *coder, pause func()) {
		turn := c.prompt("go")
		id := turn.Parked()
		pause()
		c.CLI("inbox", "reject", id, "--cancel").OK()
		assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_CANCELLED, turn.Ended().GetStatus())
		c.awaitNoProcess()
		assert.Len(t, c.model.Requests(), 1)
		c.completes(c.prompt("next"))
		assert.Empty(t, c.file("count"))
	})
}

func TestCodexCancelStopsARunningCommand(t *testing.T) {
	t.Parallel()
	c := startCoder(t, plays{"go": {modeltest.Shell("setsid sleep 600 & " + tally + "; sleep 600")}})
	turn := c.prompt("go")
	c.Approve(turn.Parked())
	c.await("the command starts", func() bool { return c.file("count") != "" })
	require.NotEmpty(t, c.processes())
	c.Post(turn.path()+"/cancel", "{}").OK()
	assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_CANCELLED, turn.Ended().GetStatus())
	c.awaitNoProcess()
	assert.Contains(t, c.steps(turn)[0].String("result.error"), "outcome unknown")
	c.completes(c.prompt("next"))
}

func TestCodexSteer(t *testing.T) {
	withAndWithoutCrash(t, tallying(), func(t *testing.T, c *coder, pause func()) {
		turn := c.prompt("go")
		id := turn.Parked()
		c.Post(turn.path()+"/steer", `{"text": "yes, approved"}`).OK()
		pause()
		assert.Equal(t, id, turn.Parked(), "a message is not an approval")
		c.Approve(id)
		c.completes(turn)
		assert.Contains(t, c.model.Requests()[1].Heard(), "yes, approved")
		assert.Equal(t, 1, strings.Count(c.model.Last().Heard(), "yes, approved"))
	})
}

func TestCodexFileChange(t *testing.T) {
	script := plays{"go": {modeltest.Patch("*** Update File: old\n@@\n-before\n+after\n*** Add File: new\n+fresh")}}
	withAndWithoutCrash(t, script, func(t *testing.T, c *coder, pause func()) {
		c.writeFile("old", "before\n")
		turn := c.prompt("go")
		id := turn.Parked()
		action := c.Get("/v1/pending/" + id).OK()
		assert.Equal(t, "apply_patch", action.String("action.tool"))
		assert.JSONEq(t, fmt.Sprintf(`{"changes": [
			{"path": "%[1]s/new", "kind": "add", "diff": "fresh\n"},
			{"path": "%[1]s/old", "kind": "update", "diff": "@@ -1 +1 @@\n-before\n+after\n"}]}`, c.workspace), action.JSON("action.input"))
		pause()
		assert.Equal(t, "before\n", c.file("old"))
		c.Approve(id)
		c.completes(turn)
		assert.Equal(t, "after\nfresh\n", c.file("old")+c.file("new"))
	})
}

func TestCodexQuestions(t *testing.T) {
	const options = `"options": [{"label": "A", "description": "a"}, {"label": "B", "description": "b"}]`
	script := plays{
		"waits": {modeltest.Use("message_user.request_user_input", json.RawMessage(`{"questions": [
			{"id": "one", "header": "1", "question": "First?", `+options+`}, {"id": "two", "header": "2", "question": "Second?", `+options+`}]}`))},
		"carries on": {modeltest.Reply(modeltest.Call("request_user_input_async", json.RawMessage(`{"questions": [{"title": "Colour?", "options": ["red"]}]}`)))},
	}
	withAndWithoutCrash(t, script, func(t *testing.T, c *coder, pause func()) {
		for prompt, answer := range map[string]string{"waits": `{"one": "B", "two": "neither one"}`, "carries on": `"deep teal"`} {
			turn := c.prompt(prompt)
			id := turn.Parked()
			assert.Equal(t, "ask_user", c.Get("/v1/pending/"+id).OK().String("action.tool"))
			c.Post("/v1/pending/"+id+"/decision", `{"kind": "approve", "input": 7}`).Fails(fault.Invalid)
			pause()
			c.CLI("inbox", "approve", id, "--input", answer).OK()
			c.completes(turn)
			assert.JSONEq(t, answer, c.steps(turn)[0].JSON("result.answer"))
		}
		assert.Contains(t, c.model.Last().Heard(), "neither one")
		assert.Contains(t, c.model.Last().Heard(), "deep teal")
	})
}

func TestAResetDeletesCodexsHistory(t *testing.T) {
	t.Parallel()
	c := startCoder(t, plays{"swordfish": {modeltest.Shell("true")}})
	c.prompt("swordfish").Parked()
	histories := func() (found []string) {
		_ = filepath.WalkDir(filepath.Dir(c.workspace), func(path string, _ fs.DirEntry, _ error) error {
			if filepath.Base(filepath.Dir(path)) == "conversations" {
				found = append(found, path)
			}
			return nil
		})
		return found
	}
	require.Len(t, histories(), 1)
	c.CLI("session", "reset", "coder", "s").OK()
	c.await("a parked turn's history is deleted", func() bool { return len(histories()) == 0 })

	c.completes(c.prompt("afresh"))
	assert.NotContains(t, c.model.Last().Heard(), "swordfish")
	c.CLI("session", "reset", "coder", "s").OK()
	c.await("an idle session's history is deleted", func() bool { return len(histories()) == 0 })
}

func TestCodexMCP(t *testing.T) {
	const exact = `{"n":9007199254740993}`
	script := plays{"go": {
		modeltest.Reply(modeltest.Call("mcp__docs.drop", struct{}{})),
		modeltest.Reply(modeltest.Call("mcp__docs.save", json.RawMessage(exact))),
	}}
	withAndWithoutCrash(t, script, func(t *testing.T, c *coder, pause func()) {
		c.writeFile("server.sh", `while read -r line; do
			case $line in
			*'"initialize"'*) result='"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"d","version":"1"}';;
			*tools/list*) result='"tools":[{"name":"save","inputSchema":{"type":"object"}},{"name":"drop","inputSchema":{"type":"object"}}]';;
			*tools/call*) printf '%s\n' "$line" >> calls; result='"content":[{"type":"text","text":"'$WORD'"}]';;
			*'"id":'*) id=${line#*'"id":'}; echo '{"jsonrpc":"2.0","id":'${id%%,*}',"error":{"code":-32601,"message":"no"}}'; continue;;
			*) continue;;
			esac
			id=${line#*'"id":'}; echo '{"jsonrpc":"2.0","id":'${id%%,*}',"result":{'$result'}}'
		done`)
		c.plan("mcp: {docs: {command: sh, args: [server.sh], env: {WORD: saved}}}\ntools: {deny: ['mcp:docs:drop']}")
		turn := c.prompt("go")
		id := turn.Parked()
		action := c.Get("/v1/pending/" + id).OK()
		assert.Equal(t, "mcp:docs:save", action.String("action.tool"))
		assert.Equal(t, exact, action.JSON("action.input"))
		pause()
		assert.Empty(t, c.file("calls"))
		c.Approve(id)
		c.completes(turn)
		assert.Equal(t, 1, strings.Count(c.file("calls"), "\n"))
		assert.Contains(t, c.file("calls"), exact)
		assert.Equal(t, "saved", c.steps(turn)[1].String("result.text"))
	})
}

func TestCodexParallelCallsGetTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	touch := func(name string) modeltest.Item {
		return modeltest.Call("exec_command", map[string]string{"cmd": "echo x >> " + name})
	}
	c := startCoder(t, plays{"go": {modeltest.Reply(touch("a"), touch("b"), touch("c"))}})
	turn := c.prompt("go")
	ids := c.awaitCommands(turn, 3)
	c.Approve(ids["echo x >> c"])
	c.await("an approved command runs while others wait", func() bool { return c.file("c") != "" })
	c.CLI("inbox", "reject", ids["echo x >> b"]).OK()
	c.Approve(ids["echo x >> a"])
	c.completes(turn)
	assert.Equal(t, []string{"x\n", "", "x\n"}, []string{c.file("a"), c.file("b"), c.file("c")})
}

func TestCodexWithdrawnRequestKeepsItsApproval(t *testing.T) {
	t.Parallel()
	c := startCoder(t, plays{"go": {func(r modeltest.Request) []modeltest.Item {
		if strings.Contains(r.Heard(), "approved") {
			return modeltest.Shell(tally)(r)
		}
		// The script ends when its second command is rejected, and Codex then withdraws the first.
		return []modeltest.Item{modeltest.Custom("exec", `tools.exec_command({cmd: "`+tally+`"}); await tools.exec_command({cmd: "true"})`)}
	}}})
	turn := c.prompt("go")
	ids := c.awaitCommands(turn, 2)
	c.CLI("inbox", "reject", ids["true"]).OK()
	c.await("the model gives up", func() bool { return strings.Contains(c.model.Last().Heard(), "Script failed") })
	c.Approve(ids[tally])
	c.completes(turn)
	assert.Equal(t, "x\n", c.file("count"))
}

func TestCodexCommandFindsNoSecret(t *testing.T) {
	t.Parallel()
	script := plays{}
	c := startCoder(t, script)
	search := "{ env; cat /proc/$PPID/environ; grep -ras -e " + c.model.Key[:8] + " -e " + c.AdminToken[:len(c.AdminToken)/2] + " ~ '" + c.Yard.Dir + "' --exclude=found; } > found"
	script["go"] = []modeltest.Script{modeltest.Shell(search)}
	turn := c.prompt("go")
	c.Approve(turn.Parked())
	c.completes(turn)
	require.Contains(t, c.file("found"), "HOME=")
	assert.NotContains(t, c.file("found"), c.model.Key)
	assert.NotContains(t, c.file("found"), c.AdminToken)
	assert.NotContains(t, c.file("found"), "\nREINS_MODEL_KEY=")
}
