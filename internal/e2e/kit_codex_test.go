//go:build linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
)

type plays = map[string][]modeltest.Script

// coder is Reins with one agent, "coder", that runs the real Codex with its default model.
type coder struct {
	*reins
	model     *modeltest.Server
	workspace string
}

func startCoder(t *testing.T, script plays, env ...string) *coder {
	t.Helper()
	testenv.Program(t, "codex", codex.Install)
	model := modeltest.New(t, modeltest.Plays(script))
	c := &coder{reins: start(t, append(env, "OPENAI_API_KEY="+model.Key)...), model: model}
	var err error
	c.workspace, err = c.Yard.Mkdir("workspace")
	require.NoError(t, err)
	c.plan("")
	return c
}

// plan saves the agent. more continues its YAML, starting inside the harness.
func (c *coder) plan(more string) {
	c.t.Helper()
	c.Apply(fmt.Sprintf("name: coder\nworkspace: {root: %q}\nharness:\n  kind: codex\n  model: {baseUrl: %q}\n%s", c.workspace, c.model.URL, more))
}

func (c *coder) prompt(text string) turn {
	c.t.Helper()
	return c.Submit("coder", "s", text)
}

func (c *coder) steps(t turn) []document {
	c.t.Helper()
	return c.Get(t.path() + "/trace").OK().Items("steps")
}

func (c *coder) completes(t turn) {
	c.t.Helper()
	ended := t.Ended()
	require.Equal(c.t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, ended.GetStatus(), "%v", ended)
	require.Equal(c.t, "done", ended.GetText())
}

func (c *coder) crash() {
	c.t.Helper()
	c.Kill()
	c.awaitNoProcess()
	c.Restart()
}

func (c *coder) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(c.workspace, name))
	return string(content)
}

func (c *coder) writeFile(name, content string) {
	c.t.Helper()
	require.NoError(c.t, os.WriteFile(filepath.Join(c.workspace, name), []byte(content), 0o600))
}

func (c *coder) await(what string, holds func() bool) {
	c.t.Helper()
	require.Eventually(c.t, holds, patience, 10*time.Millisecond, what)
}

// awaitCommands waits until a turn has count pending commands, and returns their ids by command.
func (c *coder) awaitCommands(t turn, count int) map[string]string {
	c.t.Helper()
	c.await("the commands park", func() bool { return len(t.wait().GetPendingIds()) == count })
	ids := map[string]string{}
	for _, action := range c.Get("/v1/pending").OK().Items("items") {
		ids[action.String("action.input.command")] = action.String("id")
	}
	return ids
}

// processes returns the names of the processes that run in this test's workspace, by id.
func (c *coder) processes() map[int]string { return processesIn(c.workspace) }

func (c *coder) awaitNoProcess() {
	c.t.Helper()
	c.await("the agent's processes end", func() bool { return len(c.processes()) == 0 })
}

func (c *coder) killCodex() {
	c.t.Helper()
	for pid, name := range c.processes() {
		if name == "codex" {
			require.NoError(c.t, syscall.Kill(pid, syscall.SIGKILL))
			return
		}
	}
	c.t.Fatal("Codex is not running")
}

// withAndWithoutCrash runs a scenario twice. The second time, pause kills Reins and starts it again.
func withAndWithoutCrash(t *testing.T, script plays, scenario func(t *testing.T, c *coder, pause func())) {
	t.Parallel()
	t.Run("live", func(t *testing.T) {
		t.Parallel()
		scenario(t, startCoder(t, script), func() {})
	})
	t.Run("crash", func(t *testing.T) {
		t.Parallel()
		c := startCoder(t, script)
		scenario(t, c, c.crash)
	})
}
