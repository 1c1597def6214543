//go:build linux

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv"
)

// refundByHand gives a play the command "refund ARGUMENTS", which calls without asking.
const refundByHand = findShop + `refund() { curl -sS "$shop" -H 'Content-Type: application/json' -H 'Accept: application/json, text/event-stream' \
	-d '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"refund","arguments":'"$1"'}}' >> replies; }; `

// till counts the calls of the server at url.
type till struct {
	atomic.Int32
	url string
}

// startShopper plans an agent whose server counts its refunds, and does during in each.
func startShopper(t *testing.T, more string, during func(*coder)) (*coder, *till) {
	testenv.Program(t, "curl", "apt-get install curl")
	c, refunds := startOwnAgent(t), &till{}
	refunds.url = serveTools(t, toolServer(func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		count := refunds.Add(1)
		if during != nil {
			during(c)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprint("refund ", count)}}}, nil
	}, "refund"))
	c.planOwn("alwaysAsks: true", "mcp: {shop: {url: "+refunds.url+", required: true}}\n"+more)
	return c, refunds
}

const allowRefunds = "tools: {allow: ['mcp:shop:refund']}\n"

func TestAnMCPCallThatDidNotAskMeetsTheGate(t *testing.T) {
	t.Parallel()
	c, refunds := startShopper(t, "", nil)
	turn := c.plays(refundByHand + `for i in 1 2; do refund '{"n":1.10}'; done; say done`)
	first := turn.Parked()
	assert.Equal(t, `{"n":1.10}`, c.Get("/v1/pending/"+first).OK().JSON("action.input"))
	assert.Zero(t, refunds.Load())
	c.Approve(first)
	c.CLI("inbox", "reject", turn.Parked()).OK()
	c.completes(turn)
	assert.Regexp(t, `(?s)refund 1.*refused and did not run`, c.file("replies"))
	assert.Equal(t, "reins", c.audited("kind=execution.begun")[0].String("executor"))
	assert.NotContains(t, c.file("got"), refunds.url)

	turn = c.plays(refundByHand + `refund '{}'; say done`)
	turn.Parked()
	c.Post(turn.path()+"/cancel", "{}").OK()
	assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_CANCELLED, turn.Ended().GetStatus())
	assert.EqualValues(t, 1, refunds.Load())
}

func TestAnMCPCallByHandIsCheckedAndCounted(t *testing.T) {
	t.Parallel()
	c, refunds := startShopper(t, allowRefunds+"budget: {toolCalls: 3}", nil)
	turn := c.plays(refundByHand + `refund '{"n":1,"n":2}'; refund '[]'; for i in 1 2 3; do refund '{}'; done`)
	assert.Equal(t, "AXIS_TOOL_CALLS 3 3", breached(turn))
	assert.Regexp(t, `(?s)refused and did not run.*refused and did not run.*refund 1`, c.file("replies"))
	assert.EqualValues(t, 1, refunds.Load())
}

func TestAnMCPCallThatAKillCutsOffIsNotSentAgain(t *testing.T) {
	t.Parallel()
	c, refunds := startShopper(t, "", func(*coder) { <-t.Context().Done() })
	turn := c.plays(refundByHand + `refund '{}'; say done`)
	c.Approve(turn.Parked())
	c.await("the call has arrived", func() bool { return refunds.Load() == 1 })
	c.Kill()
	c.Restart()
	turn.Parked() // The agent asks again, and the first approval is spent.
	assert.Contains(t, turn.steps()[0].String("result.error"), "outcome unknown")
	assert.Len(t, c.audited("kind=execution.begun"), 1)
	assert.EqualValues(t, 1, refunds.Load())
}

func TestAnMCPCallIsNotCutOffWhenTheModelFinishesFirst(t *testing.T) {
	t.Parallel()
	c, _ := startShopper(t, allowRefunds, func(c *coder) {
		assert.NoError(t, os.WriteFile(filepath.Join(c.workspace, "begun"), nil, 0o600))
		time.Sleep(3 * time.Second) // The fault is a time limit: this outlasts the wait for a command.
	})
	turn := c.plays(refundByHand + `refund '{}' & until [ -e begun ]; do sleep 0.05; done; say done`)
	c.completes(turn)
	require.JSONEq(t, `{"text":"refund 1"}`, turn.steps()[0].JSON("result"))
}
