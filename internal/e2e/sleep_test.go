//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/modeltest"
)

// codexes returns the ids of the Codex processes.
func (c *coder) codexes() (pids []int) {
	for pid, name := range c.processes() {
		if name == "codex" {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestParkedTurnsHoldABoundedNumberOfProcesses(t *testing.T) {
	t.Parallel()
	const most, parked = 2, 6
	c := startCoder(t, tallying(), fmt.Sprint("REINS_MAX_HARNESSES=", most))
	var turns []turn
	var previous []int
	for i := range parked {
		turns = append(turns, c.Submit("coder", fmt.Sprint("s", i), "go"))
		turns[i].Parked()
		running := c.codexes()
		require.Len(t, running, min(i+1, most))
		// The turn that was parked last keeps its process, so it is the oldest that sleeps.
		require.Subset(t, running, previous)
		previous = slices.DeleteFunc(running, func(pid int) bool { return slices.Contains(previous, pid) })
	}
	for _, turn := range turns {
		c.Approve(turn.Parked())
	}
	for _, turn := range turns {
		c.completes(turn)
	}
	assert.Equal(t, strings.Repeat("x\n", parked), c.file("count"))
}

func TestATurnWaitsForAPlaceWhenNoneIsParked(t *testing.T) {
	t.Parallel()
	c := startCoder(t, plays{
		"hold": {modeltest.Shell("echo first >> order; until [ -e go ]; do sleep 0.05; done; echo freed >> order")},
		"next": {modeltest.Shell("echo next >> order")},
	}, "REINS_MAX_HARNESSES=1")
	c.plan("tools: {allow: [shell]}")
	holding := c.prompt("hold")
	c.await("the first turn runs", func() bool { return c.file("order") != "" })

	withdrawn, waiting := c.Submit("coder", "a", "next"), c.Submit("coder", "b", "next")
	c.Post("/v1/agents/coder/sessions/a/turns/"+withdrawn.ID+"/cancel", "{}").OK()
	assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_CANCELLED, withdrawn.Ended().GetStatus())
	c.Scripted("native", "true")
	c.Submit("native", "s", "go").Parked() // A harness without a process needs no place.
	assert.Len(t, c.codexes(), 1)

	c.writeFile("go", "")
	c.completes(holding)
	c.completes(waiting)
	assert.Equal(t, "first\nfreed\nnext\n", c.file("order"))
}

func TestAModelThatChangesItsMindInItsSleep(t *testing.T) {
	t.Parallel()
	onWaking := func(then modeltest.Script) []modeltest.Script {
		return []modeltest.Script{func(r modeltest.Request) []modeltest.Item {
			if strings.Contains(r.Input[len(r.Input)-1].Text(), "is approved") {
				return then(r)
			}
			return modeltest.Shell(tally)(r)
		}}
	}
	c := startCoder(t, plays{
		"other": onWaking(modeltest.Shell("echo y >> count")), "nothing": onWaking(modeltest.Reply(modeltest.Say("done"))),
	}, "REINS_SLEEP_AFTER=1ms")
	wake := func(turn turn) {
		id := turn.Parked()
		c.awaitNoProcess()
		c.Approve(id)
	}

	nothing := c.prompt("nothing")
	wake(nothing)
	c.completes(nothing)
	assert.Contains(t, c.steps(nothing)[0].JSON("result"), "approved, not run")

	// Neither that approval nor this one covers anything else.
	other := c.prompt("other")
	wake(other)
	assert.Contains(t, c.awaitCommands(other, 1), "echo y >> count")
	assert.Empty(t, c.file("count"))
}
