//go:build linux

package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/modeltest"
)

func TestCodexKillJustAfterADecision_Field11(t *testing.T) {
	t.Parallel()
	c := startCoder(t, tallying())
	turn := c.prompt("go")
	c.Approve(turn.Parked())
	c.crash()
	c.completes(turn)

	// The kill falls before, in or after the command.
	steps := c.steps(turn)
	require.Len(t, steps, 1)
	if steps[0].String("status") == "done" {
		assert.Equal(t, "x\n", c.file("count"))
	} else {
		assert.Contains(t, steps[0].String("result.error"), "outcome unknown")
		assert.Contains(t, []string{"", "x\n"}, c.file("count"))
	}
}

func TestCodexKillInMidCommand(t *testing.T) {
	t.Parallel()
	c := startCoder(t, plays{"go": {modeltest.Shell(tally + "; sleep 600")}})
	turn := c.prompt("go")
	c.Approve(turn.Parked())
	c.await("the command starts", func() bool { return c.file("count") != "" })
	c.crash()
	c.completes(turn)
	assert.Equal(t, "x\n", c.file("count"))
	assert.Contains(t, c.steps(turn)[0].String("result.error"), "outcome unknown")
	assert.Contains(t, c.model.Last().Heard(), "outcome is unknown")
}

func TestCodexCleanStopIsNotARejection(t *testing.T) {
	t.Parallel()
	c := startCoder(t, tallying())
	turn := c.prompt("go")
	id := turn.Parked()
	require.NoError(t, c.Stop())
	assert.Empty(t, c.processes())
	c.Restart()
	c.Approve(id)
	c.completes(turn)
	assert.Equal(t, "x\n", c.file("count"))
	assert.NotRegexp(t, `rejected|by user|turn_aborted`, c.model.Last().Heard())
}

func TestCodexKilledWhileParkedGrantsTheIdenticalCallOnce_Field12(t *testing.T) {
	t.Parallel()
	changesItsMind := func(r modeltest.Request) []modeltest.Item {
		if strings.Contains(r.Heard(), "approved") {
			return modeltest.Shell("echo y >> count")(r)
		}
		return modeltest.Shell(tally)(r)
	}
	for name, test := range map[string]struct {
		moves         []modeltest.Script
		count, result string
	}{
		"twice":     {[]modeltest.Script{modeltest.Shell(tally), modeltest.Shell(tally)}, "x\n", `"exitCode":0`},
		"different": {[]modeltest.Script{changesItsMind}, "", "approved, not run"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := startCoder(t, plays{"go": test.moves})
			turn := c.prompt("go")
			first := turn.Parked()
			c.killCodex()
			c.Approve(first)
			second := turn.Parked()
			assert.NotEqual(t, first, second)
			c.CLI("inbox", "reject", second).OK()
			c.completes(turn)
			assert.Equal(t, test.count, c.file("count"))
			assert.Contains(t, c.steps(turn)[0].JSON("result"), test.result)
		})
	}
}

// startMortal runs Codex behind a script that dies in place of passing on a line that matches the file "stage".
func startMortal(t *testing.T, more string) *coder {
	t.Helper()
	c := startCoder(t, tallying())
	c.writeFile("mortal.sh", `stage=$(cat stage 2>/dev/null)
		[ "$stage" ] || exec codex app-server
		[ "$stage" != start ] || { echo last words >&2; exit 3; }
		codex app-server | while IFS= read -r line; do
			case $line in *$stage*) echo last words >&2; kill -9 $$; exit;; esac
			printf '%s\n' "$line"
		done`)
	c.plan("  command: [sh, mortal.sh]\n" + more)
	return c
}

func TestCodexFailsToStartAfterADecision_Field11(t *testing.T) {
	t.Parallel()
	c := startMortal(t, "")
	turn := c.prompt("go")
	id := turn.Parked()
	c.crash()
	c.writeFile("stage", "start")
	c.Approve(id)
	assert.Regexp(t, "exit code 3.*last words", turn.Ended().GetError())
	assert.Contains(t, c.steps(turn)[0].String("result.error"), "approved, not run")
	assert.Empty(t, c.file("count"))
}

func TestCodexExitsAtEachStage_Field16(t *testing.T) {
	t.Parallel()
	c := startMortal(t, "tools: {allow: [shell]}")
	for _, stage := range []string{
		"start", `"id":1,`, `"id":2,`, `"id":3,`, "userMessage", "requestApproval", "item/completed*commandExecution", "agentMessage", "turn/completed",
	} {
		c.writeFile("stage", stage)
		ended := c.prompt("go").Ended()
		assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_FAILED, ended.GetStatus(), stage)
		assert.Contains(t, ended.GetError(), "last words", stage)
		assert.Empty(t, c.processes(), stage)

		c.writeFile("stage", "")
		c.writeFile("count", "")
		c.completes(c.prompt("go"))
		assert.Equal(t, "x\n", c.file("count"), stage)
	}
}
