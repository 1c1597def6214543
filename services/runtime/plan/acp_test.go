package plan_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/plan"
)

func TestAnACPProgramMustBeKnownToAsk(t *testing.T) {
	for harness, problem := range map[string]string{
		"kind: acp":                                           "harness.agent",
		"kind: acp, agent: cursor":                            "harness.agent",
		"kind: acp, command: [mine]":                          "harness.mode",
		"kind: acp, command: [mine], alwaysAsks: false":       "harness.mode",
		"kind: acp, agent: claude, mode: bypassPermissions":   "harness.mode",
		"kind: acp, agent: claude, model: {provider: openai}": "harness.model.provider",
		"kind: acp, agent: opencode":                          "harness.model.name",
		"kind: codex, agent: claude":                          "harness.agent",
	} {
		_, err := plan.Parse([]byte("name: a\nharness: {" + harness + "}"))
		assert.ErrorContains(t, err, problem, harness)
	}
	for harness, key := range map[string]string{
		"agent: claude": "ANTHROPIC_API_KEY", "agent: gemini": "GEMINI_API_KEY", "agent: opencode, model: {name: gpt-5.5}": "OPENAI_API_KEY",
		"command: [mine], mode: ask": "", "command: [mine], alwaysAsks: true": "",
	} {
		p, err := plan.Parse([]byte("name: a\nharness: {kind: acp, " + harness + "}"))
		require.NoError(t, err, harness)
		assert.Equal(t, key, p.Harness.Model.APIKeyEnv, harness)
	}
}
