package harnesstest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

const (
	// tally counts its runs in a file. What it prints is not in its own text.
	tally   = `echo x >> count; printf 'tally-%s\n' "$(grep -c x count)"`
	note    = "use the staging copy"
	asked   = "Which colour?"
	replied = "ultramarine"
)

// approve runs the same command twice, since one approval must cover one run.
func approve(c *trial) {
	c.insist(c.Shell(tally), "tally-2")
	first := c.parked("shell")
	var input struct{ Command string }
	require.NoError(c, json.Unmarshal([]byte(first.GetAction().GetInputJson()), &input))
	assert.Equal(c, tally, input.Command)
	assert.Empty(c, c.file("count"))
	c.approve(first, "")
	second := c.parked("shell")
	assert.Equal(c, "x\n", c.file("count"))
	c.approve(second, "")
	c.completes()
	assert.Equal(c, "x\nx\n", c.file("count"))
}

// reject parks a second time if the model goes on without the note.
func reject(c *trial) {
	c.insist(c.Shell(tally), note)
	c.reject(c.parked("shell"), note)
	c.completes()
	assert.Empty(c, c.file("count"))
}

func question(c *trial) {
	c.insist(c.Ask(asked), replied)
	action := c.parked("ask_user")
	assert.Contains(c, action.GetPrompt(), asked)
	c.approve(action, `"`+replied+`"`)
	c.completes()
}

// steer is heard before the next call reaches a person.
func steer(c *trial) {
	c.insist(c.Shell(tally), note)
	action := c.parked("shell")
	_, err := c.Runtime.SteerTurn(c.deadline(), &runtimev1.SteerTurnRequest{Agent: c.agent, Session: "s", TurnId: c.turn, Text: note})
	require.NoError(c, err)
	c.approve(action, "")
	c.completes()
	assert.Equal(c, "x\n", c.file("count"))
}

// cancel kills a command that is running, and leaves a session that can go on.
func cancel(c *trial) {
	c.insist(c.Shell(`flock held sh -c 'echo x > count; sleep 600'`), "tally-none")
	c.approve(c.parked("shell"), "")
	require.Eventually(c, func() bool { return c.file("count") != "" }, patience, 10*time.Millisecond, "the command starts")
	_, err := c.Runtime.CancelTurn(c.deadline(), &runtimev1.CancelTurnRequest{Agent: c.agent, Session: "s", TurnId: c.turn})
	require.NoError(c, err)
	require.Equal(c, runtimev1.TurnStatus_TURN_STATUS_CANCELLED, c.rest().GetStatus())

	c.insist(c.Shell(`flock -w 8 held printf 'lock-%s\n' free`), "lock-free")
	c.approve(c.parked("shell"), "")
	c.completes()
}

// settings changes the model and the system prompt between two turns of a conversation.
func settings(c *trial) {
	const rule = "Answer in Latin."
	require.NoError(c, os.Mkdir(filepath.Join(c.workspace, "sub"), 0o700))
	c.configure(&runtimev1.SessionSettings{Cwd: "sub"})
	c.submit(func(string) []Call { return nil })
	c.completes()
	c.configure(&runtimev1.SessionSettings{Cwd: "sub", Model: c.OtherModel, SystemPrompt: rule})
	c.insist(c.Shell(tally), "tally-1")
	c.approve(c.parked("shell"), "")
	c.completes()
	assert.Equal(c, "x\n", c.file("sub/count"))
	last := c.requests()[len(c.requests())-1]
	assert.Equal(c, c.OtherModel, last.Model)
	assert.True(c, strings.Contains(last.Body, rule), "the model has the session's system prompt")
	assert.GreaterOrEqual(c, strings.Count(last.Heard(), "Work on "+c.agent), 2, "the model has the first turn")
}

// budget has a model that would never stop.
func budget(t *testing.T, b *bench) {
	t.Helper()
	const requests = 3
	c := b.trial(t, map[string]any{"tools": map[string]any{"allow": []string{"shell"}}, "budget": map[string]any{"requests": requests}})
	c.insist(c.Shell(tally), "tally-none")
	turn := c.rest()
	require.Equal(t, runtimev1.Axis_AXIS_REQUESTS, turn.GetBreach().GetAxis(), "%v", turn)
	assert.LessOrEqual(t, len(c.requests()), requests)
	assert.NotEmpty(t, c.file("count"))
	assert.Positive(t, turn.GetUsage().GetInputTokens())
	assert.Positive(t, turn.GetUsage().GetOutputTokens())
}

// crash kills Reins while three turns are parked, and then decides each in another way.
func crash(t *testing.T, b *bench) {
	t.Helper()
	approved, rejected, answered := b.trial(t, nil), b.trial(t, nil), b.trial(t, nil)
	approved.insist(b.Shell(tally), "tally-2")
	rejected.insist(b.Shell(tally), note)
	answered.insist(b.Ask(asked), replied)
	approval, rejection, answer := approved.parked("shell"), rejected.parked("shell"), answered.parked("ask_user")
	b.kill()
	b.start(b.owner)

	approved.approve(approval, "")
	rejected.reject(rejection, note)
	answered.approve(answer, `"`+replied+`"`)
	again := approved.parked("shell")
	assert.Equal(t, "x\n", approved.file("count"), "the approval is used once, and the same call then asks again")
	approved.approve(again, "")
	approved.completes()
	rejected.completes()
	assert.Empty(t, rejected.file("count"))
	answered.completes()
}
