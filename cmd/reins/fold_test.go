package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFoldReplay(t *testing.T) {
	input, chart := filepath.Join(t.TempDir(), "chat.json"), filepath.Join(t.TempDir(), "chart.svg")
	require.NoError(t, os.WriteFile(input, []byte(`[{"role":"user","content":"12345678"},{"role":"assistant","content":"ok"}]`), 0o600))
	replay := func(args ...string) (string, error) {
		var out strings.Builder
		cmd := rootCommand()
		cmd.SetOut(&out)
		cmd.SetArgs(append([]string{"fold", "replay", input}, args...))
		err := cmd.Execute()
		return out.String(), err
	}

	_, err := replay("--policy", "best")
	assert.ErrorContains(t, err, "choose default, ladder, mask or none")
	_, err = replay("--svg", input)
	assert.ErrorContains(t, err, "is the conversation itself")

	out, err := replay("--policy", "ladder", "--json")
	require.NoError(t, err)
	assert.JSONEq(t, `{"policy":"ladder","calls":1,"tokens":6,"cost":7.5,"peak":6,"misses":0,"reused":0,"missed":0,"layers":0,"compactions":0}`, out)

	out, err = replay("--policy", "all", "--svg", chart)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)POLICY.*default.*ladder.*mask.*none`, out)
	svg, err := os.ReadFile(chart)
	require.NoError(t, err)
	assert.Equal(t, 4, strings.Count(string(svg), "<polyline"))
}
