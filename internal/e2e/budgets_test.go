package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/modeltest"
)

// breached waits for a limit to end a turn, and returns the axis, the limit and what was observed.
func breached(t turn) string {
	t.by.of.t.Helper()
	ended := t.Ended()
	require.Equal(t.by.of.t, runtimev1.TurnStatus_TURN_STATUS_FAILED, ended.GetStatus(), "%v", ended)
	require.NotNil(t.by.of.t, ended.GetBreach(), "%v", ended)
	return fmt.Sprintf("%s %s %s", ended.GetBreach().GetAxis(), ended.GetBreach().GetLimit(), ended.GetBreach().GetObserved())
}

func TestBudgetsOfTheNativeHarness(t *testing.T) {
	t.Parallel()
	model := modeltest.New(t, func(modeltest.Request) []modeltest.Item {
		return []modeltest.Item{modeltest.Call("shell", map[string]string{"command": "true"})}
	})
	r := start(t, "OPENAI_API_KEY="+model.Key)
	const read = `{tool: read_file, input: {path: a}}`
	reads := func(count int) string { return strings.Repeat(read+", ", count) }
	scripted := func(name, script, more string) {
		r.Apply(fmt.Sprintf("name: %s\nharness: {kind: native, model: {provider: scripted, script: [%s{text: done}]}}\n%s", name, script, more))
	}
	looping := func(name, more string) {
		r.Apply(fmt.Sprintf("name: %s\nharness: {kind: native, model: {provider: openai, name: m, baseUrl: %q, apiKeyEnv: OPENAI_API_KEY, "+
			"prices: {m: {input: 0, output: 10000}}}}\n%s", name, model.URL, more))
	}

	// Each reply costs 0.1, and in floating point three of those would pass 0.3.
	looping("dear", "budget: {costUsd: 0.3}")
	dear := r.Submit("dear", "s", "go")
	r.Approve(dear.Parked())
	second := dear.Parked()
	r.Kill()
	r.Restart()
	r.Approve(second)
	r.Approve(dear.Parked())
	require.Equal(t, "AXIS_COST_USD 0.3 0.4", breached(dear))
	require.Len(t, model.Requests(), 4)
	shown := r.Get(dear.path()).OK()
	require.Equal(t, "40 3 0.4", shown.JSON("usage.outputTokens")+" "+shown.JSON("usage.toolCalls")+" "+shown.String("usage.costUsd"))
	_, err := r.Runtime.ConfigureSession(r.Context(), &runtimev1.ConfigureSessionRequest{Agent: "dear", Session: "s", Settings: &runtimev1.SessionSettings{Model: "other"}})
	require.ErrorContains(t, err, `the price of "other" is not known`)

	for key, axis := range map[string]string{"inputTokens": "INPUT", "outputTokens": "OUTPUT", "totalTokens": "TOTAL"} {
		looping("wordy", "budget: {"+key+": 1}")
		wordy := r.Submit("wordy", key, "go")
		breach := breached(wordy)
		used := r.Get("/v1/agents/wordy/sessions/" + key + "/turns/" + wordy.ID).OK().JSON("usage." + key)
		require.Equal(t, "AXIS_"+axis+"_TOKENS 1 "+used, breach)
	}

	scripted("batches", strings.Repeat("{calls: ["+reads(2)+"]}, ", 3), "budget: {toolCalls: 3}")
	require.Equal(t, "AXIS_TOOL_CALLS 3 3", breached(r.Submit("batches", "s", "go")))

	scripted("runaway", reads(501), "")
	require.Equal(t, "AXIS_REQUESTS 500 500", breached(r.Submit("runaway", "s", "go")))

	const delegate = `{tool: delegate, input: {agent: reader, task: read}}, `
	scripted("lead", delegate+delegate, "budget: {requests: 6}\nsubagents: {reader: {tools: [read_file], model: {script: ["+reads(2)+"{text: read}]}}}")
	require.Equal(t, "AXIS_REQUESTS 6 6", breached(r.Submit("lead", "s", "go")))

	scripted("second", reads(5), "")
	scripted("first", `{tool: handoff, input: {agent: second, message: yours}}, `, "budget: {requests: 3}\nhandoff: [second]\ntools: {allow: [handoff]}")
	next := r.Submit("first", "s", "go").Ended().GetHandoff()
	require.Equal(t, "AXIS_REQUESTS 3 3", breached(turn{"second", "s", next.GetTurnId(), r.caller}))

	require.Eventually(t, func() bool {
		return strings.Count(r.CLI("audit", "log", "--kind", "usage.limit_exceeded").OK(), "observed=") == 9
	}, patience, patience/1000)
}

func TestAModelThatRepeatsARejectedCallDoesNotFloodTheInbox_Field06(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("stubborn", strings.Repeat(logs("a")+", ", 19)+logs("a"))
	stubborn := r.Submit("stubborn", "s", "go")
	for range 3 {
		r.decide(stubborn.Parked(), `{"kind": "reject"}`).OK()
	}
	require.Equal(t, "AXIS_REJECTIONS 3 3", breached(stubborn))
	require.Contains(t, stubborn.Ended().GetError(), "rejected 3 times")
	require.Len(t, r.Get("/v1/pending?status=all").OK().Items("items"), 3)
	require.Len(t, r.audited("kind=usage.limit_exceeded"), 1)
	require.Empty(t, linesRun(t, workspace))
}
