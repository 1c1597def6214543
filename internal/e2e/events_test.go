package e2e

import (
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/modeltest"
)

func TestEachOfTheEightEventsIsProvokedAndCanBeRecorded(t *testing.T) {
	t.Parallel()
	var step atomic.Int64
	model := modeltest.New(t, func(modeltest.Request) []modeltest.Item {
		if step.Add(1) == 8 {
			return []modeltest.Item{modeltest.Say("Done.")}
		}
		return []modeltest.Item{modeltest.Call("read_file", map[string]string{"path": "long"}), modeltest.Call("read_file", map[string]string{"path": "long"})}
	}, modeltest.Window(9000))
	r := start(t, "MODEL_KEY="+model.Key)

	// A worker parks two sub-agents down, then its lead parks, and is cancelled as it waits.
	r.lead()
	top := r.Submit("lead", "s", "go")
	deep := top.Parked()
	r.Approve(deep)
	own := top.Parked()
	r.Post(top.path()+"/cancel", "").OK()

	r.scripted("triage", `{tool: remember, input: {text: "the secret is blue"}}, {tool: recall, input: {query: secret}}, {tool: handoff, input: {agent: strict, message: yours}}`,
		"handoff: [strict]", "memory: {namespace: team}", "tools: {allow: [handoff, remember]}")
	r.scripted("strict", `{tool: read_file, input: {path: missing}}`, "tools: {terminateOn: [validation]}")
	turn{"strict", "s", r.Submit("triage", "s", "go").Ended().GetHandoff().GetTurnId(), r.caller}.Ended()

	r.scripted("thrifty", logs("a")+", "+logs("b"), "tools: {allow: [shell]}", "budget: {toolCalls: 1}")
	r.Submit("thrifty", "s", "go").Ended()

	writeLongFile(t, r.nativeAgent("reader", "anthropic", model.URL, "", ""))
	r.Submit("reader", "s", "read it often").Ended()

	sink := r.NewToken("bridge", "audit").NewSink()
	record := sink.For("mine", "s").Turn("t")
	record.SubAgentInvoked("helper", "s:1")
	record.AgentHandoff("", "mine")
	record.Interrupted(auditv1.InterruptionType_INTERRUPTION_TYPE_SCHEDULED_PAUSE, "c-1", []byte(`{"node":"review"}`))
	record.Resumed("c-1")
	record.MemoryRecall("entity", "people", 3)
	record.UsageLimitExceeded(runtimev1.Axis_AXIS_COST_USD, "5.00", "5.10")
	record.ContextCompacted("summary", 9000, 400)
	record.ToolErrorTerminal("auth", "pay")
	record.AgentHandoff("mine", "\xff")
	require.ErrorContains(t, sink.Close(r.Context()), "1 audit events were dropped")
	assert.Equal(t, "1", r.audited("kind=events.dropped")[0].JSON("count"))
	r.Post("/v1/audit/events", `{"events": [{"id": "1", "kind": "request.decided", "decision": "approve"}]}`).Fails(fault.Invalid)

	for kind, field := range map[string]string{
		"subagent.invoked": `"subAgent":"planner"`, "agent.handoff": `"from":"triage","to":"strict"`, "turn.interrupted": `"type":"approval_pending"`,
		"turn.resumed": deep, "memory.recall": `"namespace":"team","hits":1`, "usage.limit_exceeded": `"axis":"tool_calls","limit":"1"`,
		"context.compacted": `"agent":"reader"`, "tool.error_terminal": `"tool":"read_file","errorKind":"validation"`,
	} {
		provoked, recorded := r.audited("source=runtime&kind="+kind), r.audited("source=recorded&kind="+kind)
		require.NotEmpty(t, provoked, kind)
		assert.Contains(t, string(provoked[0].Body), field)
		assert.NotContains(t, string(provoked[0].Body), `"recorded"`)
		require.Len(t, recorded, 1, kind)
		assert.Equal(t, "bridge", recorded[0].String("recorded.by"))
	}
	pauses := auditTrail(t, r.caller, "agent=lead&kind=turn", "turn.interrupted", "turn.resumed", "turn.interrupted", "turn.cancelled")
	assert.Equal(t, []string{deep, deep, own}, []string{pauses[0].String("checkpoint"), pauses[1].String("fromCheckpoint"), pauses[2].String("checkpoint")})
	assert.Equal(t, 2, strings.Count(pauses[0].String("session"), ":sub_"), "the worker's own session")
	assert.Contains(t, r.CLI("audit", "log", "--agent", "mine").OK(), "recorded-by=bridge")
}
