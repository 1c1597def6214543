//go:build linux

package codex_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// docs is a server with one tool, and keeps the inputs of its calls.
type docs struct{ got []string }

func (d *docs) Tools(context.Context, harness.Turn) ([]harness.Tool, error) {
	return []harness.Tool{{
		Name: "mcp:docs:look", Schema: json.RawMessage(`{"type":"object"}`),
		Describe: func(context.Context, harness.Turn, *harness.Call) {},
		Run: func(_ context.Context, _ harness.Turn, step harness.Step) (harness.Result, error) {
			d.got = append(d.got, string(step.Input))
			return harness.Result{Output: json.RawMessage(`{"text":"found"}`), Images: []harness.Image{{Type: "image/gif", Data: []byte(dot)}}}, nil
		},
	}}, nil
}

const dot = "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x02D\x01\x00;"

func TestMCPIsReachedOnlyThroughTheGate(t *testing.T) {
	t.Parallel()
	const exact = `{"n":9007199254740993}`
	moves := []modeltest.Script{
		modeltest.Use("read_mcp_resource", object{"server": "docs", "uri": "docs://a"}),
		modeltest.Use("list_mcp_resources", object{}),
		modeltest.Reply(modeltest.Call("mcp__docs.look", json.RawMessage(exact))),
		modeltest.Use("mcp__docs.look", object{}),
	}
	f, server := newFixture(t, "", plays{"go": moves}), &docs{}
	f.options.MCP = func() ([]harness.Toolset, error) { return []harness.Toolset{server}, nil }

	f.refuse = true
	assert.Equal(t, []string{"mcp:docs:look", "mcp:docs:look"}, f.run("go").tools())
	assert.Empty(t, server.got)

	f.refuse = false
	require.Len(t, f.run("go").results, 2)
	assert.Equal(t, []string{exact, "{}"}, server.got)
	assert.Contains(t, f.model.Last().Body, "data:image/")
}
