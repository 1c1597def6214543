package plan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/plan"
)

func withModel(model string) string {
	return "name: a\nharness: {kind: native, model: {" + model + "}}\n"
}

func TestEachProviderHasItsDefaults(t *testing.T) {
	for model, want := range map[string]string{
		"provider: anthropic":   `"baseUrl":"https://api.anthropic.com","apiKeyEnv":"ANTHROPIC_API_KEY","maxOutputTokens":25000,"contextWindow":200000}`,
		"provider: openai":      `"baseUrl":"https://api.openai.com/v1","apiKeyEnv":"OPENAI_API_KEY","contextWindow":200000}`,
		"provider: openai-chat": `"baseUrl":"https://api.openai.com/v1","apiKeyEnv":"OPENAI_API_KEY","contextWindow":128000}`,
		"provider: openai-chat, baseUrl: 'http://localhost:11434/v1/', thinking: off": `"baseUrl":"http://localhost:11434/v1","contextWindow":128000,"thinking":"off"}`,
	} {
		stored, err := json.Marshal(parse(t, withModel("name: m, "+model)))
		require.NoError(t, err)
		require.Contains(t, string(stored), want)
		require.Equal(t, "default", parse(t, string(stored)).Fold.Policy)
	}
}

func TestAModelSettingThatCannotWorkIsRefused(t *testing.T) {
	const named = "provider: openai, name: m"
	for text, want := range map[string]string{
		withModel("provider: openai"):                  "model.name: is required",
		withModel(named + ", apiKeyEnv: sk-123"):       "not the key itself",
		withModel(named + ", contextWindow: 10"):       "contextWindow: must be between",
		withModel(named + ", contextWindow: 200k"):     "contextWindow: must be a whole number",
		withModel(named + ", maxOutputTokens: 200000"): "below contextWindow",
		withModel(named + ", thinking: hard"):          "thinking: is \"hard\"",
		withModel(named + ", script: [{text: a}]"):     "script: has no effect",
		withModel(named) + "fold: {policy: tight}":     "fold.policy: is \"tight\"",
		clean + "fold: {policy: mask}":                 "fold: has no effect",
	} {
		_, err := plan.Parse([]byte(text))
		require.ErrorContains(t, err, want)
	}
}

func TestAnyHarnessTakesTheDefaultFoldPolicy(t *testing.T) {
	const codex = "name: a\nharness: {kind: codex}\n"
	require.Equal(t, parse(t, codex), parse(t, codex+"fold: {policy: default}"))
}
