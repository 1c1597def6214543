//go:build linux

package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

func TestTheProxyHoldsCodexToItsBudgetAndKeepsTheKey(t *testing.T) {
	t.Parallel()
	quoteKey := func(r modeltest.Request) []modeltest.Item {
		return []modeltest.Item{modeltest.Fail(400, "refused "+r.Header.Get("Authorization"), "")}
	}
	c := startCoder(t, plays{"loop": {modeltest.Shell("env"), modeltest.Shell("true"), modeltest.Shell("true")}, "talk": nil, "fail": {quoteKey}})
	c.plan("  rawEvents: true\ntools: {allow: [shell]}\nbudget: {requests: 2}")
	loop := c.prompt("loop")
	require.Equal(t, "AXIS_REQUESTS 2 2", breached(loop))
	require.Len(t, c.model.Requests(), 2)
	require.EqualValues(t, 20, loop.Ended().GetUsage().GetOutputTokens())

	failed := c.Submit("coder", "other", "fail").Ended()
	require.Contains(t, failed.GetError(), "refused Bearer ****")

	c.plan("budget: {outputTokens: 9}")
	require.Equal(t, "AXIS_OUTPUT_TOKENS 9 10", breached(c.Submit("coder", "third", "talk")))

	trace := c.Get(loop.path() + "/trace").OK().JSON("steps")
	require.Contains(t, trace, "HOME=")
	for _, text := range []string{trace, failed.GetError(), c.Yard.Logs(), c.CLI("audit", "log", "--json").OK(), c.model.Last().Body} {
		require.NotContains(t, text, c.model.Key)
	}
}
