package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
)

// runScript returns "reins run" for a scripted agent, in a folder of its own.
func runScript(r *reins, script ...string) *exec.Cmd {
	folder, err := r.Yard.Mkdir("project")
	require.NoError(r.t, err)
	file := savedAs(r.t, filepath.Join(r.t.TempDir(), "plan.yaml"),
		"name: scripted\nharness: {kind: native, model: {provider: scripted, script: ["+strings.Join(script, ", ")+", {text: finished}]}}")
	command := r.Command("run", "-f", file, "Go")
	command.Dir = folder
	return command
}

func appends(word string) string {
	return `{tool: shell, input: {command: "echo ` + word + ` >> out"}}`
}

// newcomer returns the program on a machine where nothing is set up.
func newcomer(t *testing.T, program, home string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, program, args...)
	command.Dir = filepath.Join(home, "My Project")
	require.NoError(t, os.MkdirAll(command.Dir, 0o700))
	command.Env = []string{"HOME=" + home, "PATH=" + os.Getenv("PATH"), "REINS_HTTP=127.0.0.1:0", "REINS_GRPC=127.0.0.1:0"}
	return command
}

func TestRunAsksAtTheTerminal(t *testing.T) {
	t.Parallel()
	r := start(t)
	command := runScript(r, appends("once"), appends("again"), appends("again"), appends("draft"), appends("never"),
		`{tool: ask_user, input: {question: "Which colour?"}}`)
	terminal := atTerminal(t, withEnv(command, editorThatSaves(t, `{"command": "echo edited >> out"}`)))
	terminal.Answer("")
	terminal.Answer("y")
	terminal.Answer("s")
	terminal.Expect("echo draft")
	terminal.Answer("e")
	terminal.Answer("n")
	terminal.Expect("Note for the agent.*: ")
	terminal.Type("Leave it\n")
	terminal.Expect(`Which colour\?`)
	terminal.Expect("Answer: ")
	terminal.Type("blue\n")
	terminal.Expect("finished")
	terminal.Exits(0)
	assert.Equal(t, "once\nagain\nagain\nedited\n", contentOf(t, filepath.Join(command.Dir, "out")))
	decisions := r.CLI("audit", "log", "--kind", "request.decided").OK()
	assert.Contains(t, decisions, "note: Leave it")
	assert.Contains(t, decisions, `with "blue"`)
}

func TestRunIgnoresWhatWasTypedBeforeARequest(t *testing.T) {
	t.Parallel()
	r := start(t)
	command := runScript(r, appends("first"), appends("second"), appends("third"))
	terminal := atTerminal(t, command)
	terminal.Answer("y\ny\ny")
	id := terminal.Expect(`(?s)echo second.*? id +(\w+)\s`)
	terminal.Expect(`Approve\?`)

	// Half an answer is typed when someone else decides, and the rest comes at the next prompt.
	terminal.Type("y")
	terminal.Expect("y")
	r.NewToken("ana", "decide").CLI("inbox", "reject", id).OK()
	terminal.Expect("rejected by ana")
	terminal.Answer("")
	terminal.Answer("c")
	terminal.Exits(1)
	assert.Equal(t, "first\n", contentOf(t, filepath.Join(command.Dir, "out")))
}

func TestRunCancelsItsTurnAtCtrlC(t *testing.T) {
	t.Parallel()
	r := start(t)
	terminal := atTerminal(t, runScript(r, appends("never")))
	terminal.Expect(`Approve\?`)
	terminal.Type("\x03")
	terminal.Exits(130)
	assert.Equal(t, "cancelled", r.Get("/v1/pending?status=all").OK().String("items.0.resolution.reason"))
}

func TestRunWithNoTerminalWaitsAcrossACrash(t *testing.T) {
	t.Parallel()
	r := start(t)
	command := runScript(r, appends("once"))
	command.Stdin = strings.NewReader("n\n")
	output := unattended(t, command)
	id := output.PendingID()
	r.Kill()
	output.Expect("Waiting for the server")
	r.Restart()
	output.Expect("The server is back")
	r.Approve(id)
	output.Exits(0)
	assert.Equal(t, "once\n", contentOf(t, filepath.Join(command.Dir, "out")))
	assert.Equal(t, 1, strings.Count(output.String(), "wants to run"))
}

func TestRunStartsAServerForCodexAndAdvises(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "codex", codex.Install)
	testenv.Program(t, "curl", "your system's package manager")
	// The blocked host is the test's own model server, which only the harness may reach.
	var model *modeltest.Server
	model = modeltest.New(t, modeltest.Plays(map[string][]modeltest.Script{"Fetch it": {
		modeltest.Patch("*** Add File: notes.txt\n+a note"),
		func(request modeltest.Request) []modeltest.Item {
			return modeltest.Shell(`curl -sS --noproxy "" ` + model.URL)(request)
		},
	}}))
	home := t.TempDir()
	data := datadir.Dir(filepath.Join(home, ".local", "share", "reins"))
	t.Cleanup(func() {
		if server, err := data.Server(); err == nil && data.InUse() {
			process, _ := os.FindProcess(server.PID)
			require.NoError(t, process.Signal(syscall.SIGTERM))
			require.Eventually(t, func() bool { return !data.InUse() }, patience, 10*time.Millisecond)
		}
	})
	codex := func() *exec.Cmd { return newcomer(t, program(t), home, "run", "--base-url", model.URL, "Fetch it") }

	run(t, codex()).refused("OPENAI_API_KEY", "--use-login")
	assert.False(t, data.InUse())

	terminal := atTerminal(t, withEnv(codex(), "OPENAI_API_KEY="+model.Key))
	stop := terminal.Expect(`Stop it with: (kill \d+)\s`)
	terminal.Expect(`(?s)add .*notes.txt.*\+a note`)
	terminal.Answer("y")
	terminal.Answer("y")
	terminal.Expect(`--allow-host 127\.0\.0\.1`)
	terminal.Exits(0)
	assert.Equal(t, "a note\n", contentOf(t, filepath.Join(terminal.command.Dir, "notes.txt")))
	assert.Contains(t, run(t, newcomer(t, program(t), home, "agent", "list")).OK(), "my-project-")

	file := savedAs(t, filepath.Join(home, "plan.yaml"), "name: other\nharness: {kind: codex, model: {apiKeyEnv: LATE_KEY, baseUrl: '"+model.URL+"'}}")
	run(t, withEnv(newcomer(t, program(t), home, "run", "-f", file, "Hello"), "LATE_KEY=made-up")).refused("LATE_KEY", stop, "--use-login")
}
