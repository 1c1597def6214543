//go:build linux

package codex_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
)

// handshake is a shell script that plays Codex up to the start of a turn.
const (
	policy    = `"approvalPolicy":"untrusted","approvalsReviewer":"user","sandbox":{"type":"dangerFullAccess"}`
	handshake = `read l; echo '{"id":1,"result":{}}'; read l; read l; echo '{"id":2,"result":{"thread":{"id":"t"},` + policy + `}}'
			read l; echo '{"id":3,"result":{"turn":{"id":"u"}}}'; `
)

func TestApproverSeesTheCommandAsWritten(t *testing.T) {
	t.Parallel()
	commands := []string{"", "ls", `echo 'a b' "$HOME" \$x \\ ` + "`id` && ! x > y", "a\\\nb\t\"\\\n\" é \u202e ^ # ~ {a,b} '\\''"}
	var moves []modeltest.Script
	for _, command := range commands {
		moves = append(moves, modeltest.Shell(command))
	}
	f := newFixture(t, "", plays{"go": append(moves, modeltest.Use("exec_command", object{"cmd": "ls", "shell": "sh", "workdir": "/"}))})
	f.refuse = true
	calls := f.run("go").calls
	require.Len(t, calls, len(commands)+1)
	for i, command := range commands {
		var input struct{ Command, Cwd string }
		require.NoError(t, json.Unmarshal(calls[i].Input, &input))
		assert.Equal(t, command, input.Command)
		assert.Equal(t, f.workspace, input.Cwd)
	}
	assert.Regexp(t, `^{"command":"ls","cwd":"/","shell":"/.*/sh"}$`, string(calls[len(commands)].Input))
}

func TestLargeAndBinaryOutput(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "gpt-5.5", plays{"go": {
		modeltest.Shell(`printf 'a\0b\377c'`),
		modeltest.Shell("yes é | head -c 3000000"),
	}})
	turn := f.run("go")
	require.Len(t, turn.results, 2)
	for _, result := range turn.results {
		assert.True(t, json.Valid(result.Output) && utf8.Valid(result.Output))
	}
	assert.Contains(t, string(turn.results[0].Output), `a\u0000b`)
	assert.Less(t, len(turn.results[1].Output), 400<<10)
	assert.True(t, strings.Contains(string(turn.results[1].Output), "[cut: "))
}

// Codex takes twenty seconds to read such a message from a model, so a script plays Codex.
func TestHugeLineIsVisiblyCut(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	f.options.Command = []string{"sh", "-c", handshake + `
		printf '{"method":"item/completed","params":{"item":{"type":"agentMessage","text":"'
		head -c 20971520 /dev/zero | tr '\0' x; echo '"}}}'
		echo '{"method":"turn/completed","params":{"turn":{"id":"u","status":"completed"}}}'; read l`}
	assert.Equal(t, "\n[cut: 20709376 bytes]\n", strings.Trim(f.run("go").text, "x"))
}

func TestInstructionsFollowThePlanAndTheWorkspace(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	f.write("AGENTS.md", "Use tabs.")
	f.options.Instructions = "Be brief."
	f.run("first")
	assert.Contains(t, f.model.Last().Heard(), "Be brief.\n\nUse tabs.")

	f.options.Instructions, f.options.Model = "Be thorough.", "gpt-5.5"
	f.run("second")
	assert.Contains(t, f.model.Last().Heard(), "Be thorough.")
	assert.Equal(t, "gpt-5.5", f.model.Last().Model)
}

func TestLostHistoryFailsOneTurn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	f.run("first")
	require.NoError(t, os.RemoveAll(f.options.StateDir))
	_, err := f.try("second")
	require.ErrorContains(t, err, "history is gone")
	assert.Equal(t, "done", f.run("third").text)
}

func TestFindsCodexBehindNpmLauncher(t *testing.T) {
	f := newFixture(t, "", plays{"go": {modeltest.Shell("echo x > ran")}})
	native, err := filepath.EvalSymlinks(testenv.Program(t, "codex", codex.Install))
	require.NoError(t, err)
	if filepath.Base(native) != "codex.js" {
		root := t.TempDir()
		platform := "codex-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
		bin := filepath.Join(root, "codex", "node_modules", "@openai", platform, "vendor", "target", "bin")
		require.NoError(t, os.MkdirAll(bin, 0o700))
		require.NoError(t, os.Symlink(native, filepath.Join(bin, "codex")))
		launcher := filepath.Join(root, "codex", "bin", "codex.js")
		require.NoError(t, os.MkdirAll(filepath.Dir(launcher), 0o700))
		require.NoError(t, os.WriteFile(launcher, []byte("#!/bin/false\n"), 0o700))
		require.NoError(t, os.Symlink(launcher, filepath.Join(root, "codex-on-path")))
		f.options.Command = []string{filepath.Join(root, "codex-on-path"), "app-server"}
	}
	f.run("go")
	assert.Equal(t, "x\n", f.read("ran"))

	f.options.Command = nil
	t.Setenv("PATH", t.TempDir())
	_, err = f.try("go")
	assert.ErrorContains(t, err, codex.Install)
}

func TestLoginIsInsideOnlyWhenAskedFor(t *testing.T) {
	script := plays{}
	f := newFixture(t, "", script)
	script["go"] = []modeltest.Script{modeltest.Shell("cat '" + f.options.StateDir + "'/auth.json")}
	saved := t.TempDir()
	t.Setenv("CODEX_HOME", saved)
	f.options.Command = []string{"codex", "app-server", "-c", "model_providers.reins.base_url=" + f.model.URL}
	f.options.UseLogin = true
	_, err := f.try("go")
	require.ErrorContains(t, err, "codex login")

	login := `{"auth_mode": "apikey", "OPENAI_API_KEY": "` + f.model.Key + `"}`
	require.NoError(t, os.WriteFile(filepath.Join(saved, "auth.json"), []byte(login), 0o600))
	assert.Contains(t, string(f.run("go").results[0].Output), f.model.Key)
	assert.Empty(t, f.options.Sandbox.Notices())

	f.options.UseLogin, f.options.Command = false, nil
	assert.Contains(t, string(f.run("go").results[0].Output), "No such file")
}

func TestModelErrorFailsTheTurn(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", nil)
	f.model.Key = "another"
	f.options.Command = []string{"codex", "app-server", "-c", "model_providers.reins.stream_max_retries=0"}
	_, err := f.try("go")
	assert.ErrorContains(t, err, "401")
}

// These are things that the pinned Codex does not do, so a script plays its side of the protocol.
func TestUnexpectedMessages(t *testing.T) {
	t.Parallel()
	ask := func(method, params string) string {
		return handshake + `echo '{"id":0,"method":"` + method + `","params":{` + params + `}}'; read l; echo "$l" >&2`
	}
	const command = "item/commandExecution/requestApproval"
	for name, c := range map[string]struct{ script, want string }{
		"an unknown request":     {ask("item/permissions/requestApproval", `"threadId":"t"`), `"id":0,"error":{"code":-32601`},
		"another thread":         {ask(command, `"threadId":"other","kind":"command","command":"ls"`), `"decline"`},
		"typed input":            {ask(command, `"threadId":"t","kind":"writeStdin","command":"ls"`), `"decline"`},
		"a patch with no diff":   {ask("item/fileChange/requestApproval", `"threadId":"t","itemId":"i"`), `"decline"`},
		"an MCP server's prompt": {ask("mcpServer/elicitation/request", `"threadId":"t","_meta":{"codex_approval_kind":"mcp_tool_call"}`), `"decline"`},
		"another policy":         {strings.Replace(handshake, "untrusted", "never", 1), "is not the one that Reins asked for"},
		"an endless line":        {handshake + "head -c 70000000 /dev/zero", "longer than 64 MiB"},
		"a command that never asked": {
			handshake + `echo '{"method":"item/completed","params":{"item":{"id":"i","type":"commandExecution","status":"completed","command":"ls"}}}'`,
			"without approval: commandExecution ls",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "", nil)
			f.options.Command = []string{"sh", "-c", c.script}
			turn, err := f.try("go")
			assert.ErrorContains(t, err, c.want)
			assert.Empty(t, turn.calls)
		})
	}
}
