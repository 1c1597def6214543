package main

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/sandboxtest"
	"github.com/reins-dev/reins/services/runtime/workspace"
	"github.com/reins-dev/reins/services/runtime/workspace/workspacetest"
)

func TestMain(m *testing.M) {
	reins.Main()
	os.Exit(m.Run())
}

func TestRun(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), t.TempDir(), &out))
	assert.Equal(t, "approving the command\ngreeter left: hello world, with 5s of CPU\n", out.String())
}

func TestCapped(t *testing.T) {
	sandboxtest.Run(t, capped{}, sandbox.Spec{Options: []byte(`{"cpuSeconds": 60}`)})
}

func TestSeeded(t *testing.T) {
	workspacetest.Run(t, seeded{}, workspace.Spec{Options: []byte(`{"a/b.txt": "seed"}`)}, "grep seed a/b.txt")
}
