package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// lead saves an agent that delegates to one that delegates to one that runs a command, and tries a tool
// that its caller lacks.
func (c *caller) lead() string {
	return c.scripted("lead", `{tool: delegate, input: {agent: planner, task: plan it}}, `+logs("lead"), `subagents:
  planner:
    tools: [delegate, shell]
    model: {script: [{tool: delegate, input: {agent: planner, task: again}}, {tool: delegate, input: {agent: worker, task: do it}}, {text: planned}]}
  worker:
    tools: [shell, write_file]
    model: {script: [{tool: write_file, input: {path: ran, content: wider}}, `+logs("worker")+`, {text: worked}]}`)
}

func TestASubagentsRequestReachesTheInboxWithItsParent_Field09(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.lead()
	events := r.Feed("/v1/agents/lead/events?session=s&kinds=request")
	top := r.Submit("lead", "s", "go")
	id := top.Parked()
	require.Equal(t, id, events.Next().String("pending.id"))
	pending := r.Get("/v1/pending/" + id).OK()
	require.Equal(t, "worker", pending.String("parent.subagent"))
	planner := turn{"lead", pending.String("parent.session"), pending.String("parent.turnId"), r.caller}
	require.Equal(t, id, planner.Parked())

	r.Kill()
	r.Restart()
	r.Approve(id)
	own := top.Parked()
	require.Equal(t, "s", r.Get("/v1/pending/"+own).OK().String("session"))
	r.Approve(own)
	require.Equal(t, completed, top.Ended().Status)
	require.Equal(t, []string{"worker", "lead"}, linesRun(t, workspace))
	require.Equal(t, "planned", top.steps()[0].String("result.text"))
	require.Contains(t, planner.steps()[0].String("result.error"), "no sub-agent")
	require.Equal(t, "worked", planner.steps()[1].String("result.text"))
	require.Len(t, r.audited("kind=subagent.invoked"), 2)
	require.Len(t, r.audited("kind=request.created"), 2)

	dropped := r.Submit("lead", "s", "again")
	id = dropped.Parked()
	r.Post(dropped.path()+"/cancel", "").OK()
	require.Equal(t, "cancelled", r.Get("/v1/pending/"+id).OK().String("resolution.reason"))
	require.Empty(t, r.pendingIDs())

	// A child that is cancelled is a failed call, and its parent goes on.
	goesOn := r.Submit("lead", "s", "once more")
	r.decide(goesOn.Parked(), `{"kind":"reject","cancel":true}`).OK()
	r.Approve(goesOn.Parked())
	require.Equal(t, completed, goesOn.Ended().Status)
	require.Equal(t, []string{"worker", "lead", "lead"}, linesRun(t, workspace))
}

func TestAHandoffContinuesInTheOtherAgentAndCannotCircle(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("triage", `{text: That is billing's., tool: handoff, input: {agent: billing, message: a double charge}}`, "handoff: [billing]", "tools: {allow: [handoff]}")
	r.scripted("billing", logs("refund"))
	to := r.Submit("triage", "s", "I paid twice").Ended().Handoff
	next := turn{to.GetAgent(), "s", to.GetTurnId(), r.caller}
	trace := r.Get("/v1/pending/" + next.Parked() + "/trace").OK()
	require.Equal(t, "triage", trace.String("by"))
	for _, said := range []string{"a double charge", "user: I paid twice", "triage: That is billing's."} {
		require.Contains(t, trace.String("prompt"), said)
	}
	handoff := r.audited("kind=agent.handoff")[0]
	require.Equal(t, []string{"triage", "billing"}, []string{handoff.String("from"), handoff.String("to")})

	r.scripted("billing", `{tool: handoff, input: {agent: triage, message: yours}}`, "handoff: [triage]", "tools: {allow: [handoff]}")
	last, hops := r.Submit("triage", "circle", "go"), 0
	for to := last.Ended().Handoff; to != nil; to, hops = last.Ended().Handoff, hops+1 {
		last = turn{to.Agent, "circle", to.TurnId, r.caller}
	}
	require.Equal(t, 10, hops)
	require.Contains(t, last.steps()[0].String("result.error"), "too often")
}

func TestAHandoffStartsAStoppedAgentWhereItsFilesAre(t *testing.T) {
	t.Parallel()
	r := startWith(t, onSharedPostgres(t, deployment.Options{Replicas: 2}))
	t.Cleanup(r.checkPromises)
	here, there := r.Via(r.Playing(server.Runtime)[0]), r.Via(r.Playing(server.Runtime)[1])
	r.Apply(`name: billing
workspace: {lifecycle: durable}
hooks: {beforeStart: [{run: [test, "!", -e, broken]}]}
harness: {kind: native, model: {provider: scripted, script: [{tool: read_file, input: {path: ledger}}, {text: done}]}}`)
	there.CLI("agent", "start", "billing").OK()
	there.in("billing", "echo kept >ledger")
	there.CLI("agent", "stop", "billing").OK()
	r.scripted("triage", `{tool: handoff, input: {agent: billing, message: yours}}`, "handoff: [billing]", "tools: {allow: [handoff]}")
	next := turn{"billing", "s", here.Submit("triage", "s", "go").Ended().Handoff.GetTurnId(), r.caller}
	next.Ended()
	require.Equal(t, "kept\n", next.steps()[0].String("result.content"))

	there.in("billing", "touch broken")
	there.CLI("agent", "stop", "billing").OK()
	stuck := here.Submit("triage", "s", "again")
	stuck.by = r.caller
	require.Nil(t, stuck.Ended().Handoff)
	require.Contains(t, stuck.steps()[0].String("result.error"), "beforeStart hook 1")
}

func TestARestoreDoesNotSayThatASubagentsApprovedCallNeverRan(t *testing.T) {
	t.Parallel()
	e := startEmbedded(t)
	e.scripted("lead", `{tool: delegate, input: {agent: worker, task: do it}}`,
		`subagents: {worker: {tools: [shell], model: {script: [{calls: [`+logs("one")+`, `+logs("two")+`]}, {text: worked}]}}}`)
	approved := map[turn]string{}
	for i := range 8 { // A restore meets parents and children in any order.
		top := e.Submit("lead", fmt.Sprint("s", i), "go")
		approved[top] = top.allPending()[1]
		e.Approve(approved[top])
	}
	e.restore(e.backUp())
	for top, id := range approved {
		require.Contains(t, top.Ended().Error, "backup")
		require.Equal(t, "unknown", e.audited("kind=execution.finished&pendingId=" + id)[0].String("outcome"))
	}
	require.Empty(t, e.pendingIDs())
}

func TestMemoryIsDurableSearchableAndOutOfTheAuditLog(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("writer", `{calls: [{tool: remember, input: {text: "The staging database is PostgreSQL 16"}},
  {tool: remember, input: {text: "The deploy window is Tuesday"}}, {tool: remember, input: {text: "Coffee: 黒"}}]}`,
		"memory: {namespace: team}", "tools: {allow: [remember]}")
	r.Submit("writer", "s", "go").Ended()
	r.Kill()
	r.Restart()

	const reader = `{name: reader, memory: {namespace: team}, harness: {kind: native, model: {provider: scripted, script: [
  {tool: recall, input: {query: "when is the DEPLOY?"}}, {tool: recall, input: {query: 黒}}]}}}`
	r.Apply(reader)
	turn := r.Submit("reader", "s", "go")
	turn.Ended()
	require.Equal(t, "The deploy window is Tuesday", turn.steps()[0].String("result.facts.0.text"))
	require.Len(t, turn.steps()[1].Items("result.facts"), 1)
	require.Equal(t, "2", r.audited("kind=memory.recall")[0].JSON("hits"))
	require.NotContains(t, string(r.Get("/v1/audit/entries?agent=reader").OK().Body), "Tuesday")

	other := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "other", Scopes: []string{"admin"}, Tenant: "acme"})
	other.Apply(reader)
	theirs := other.Submit("reader", "s", "go")
	theirs.Ended()
	require.Empty(t, theirs.steps()[0].Items("result.facts"))
}

func TestATerminalToolErrorEndsTheTurnAtOnce(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("strict", `{tool: shell, input: {command: "exit 1"}}, {calls: [{tool: read_file, input: {path: missing}}, `+logs("after")+`]}`,
		"tools: {allow: [shell], terminateOn: [validation]}")
	turn := r.Submit("strict", "s", "go")
	ended := turn.Ended()
	require.Equal(t, failed, ended.Status)
	require.Empty(t, ended.Text)
	require.Empty(t, linesRun(t, workspace))
	entry := r.audited("kind=tool.error_terminal")[0]
	require.Equal(t, []string{"read_file", "validation"}, []string{entry.String("tool"), entry.String("errorKind")})
}

func TestASessionHasSettingsOfItsOwn(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("one", logs("a")+`, {tool: read_file, input: {path: ran}}`)
	require.NoError(t, os.Mkdir(filepath.Join(workspace, "sub"), 0o700))
	const path = "/v1/agents/one/sessions/s"
	require.Contains(t, r.Do(http.MethodPut, path, `{"cwd":"../out"}`).Fails(fault.Invalid), "cwd")
	r.CLI("session", "set", "one", "s", "--cwd", "sub", "--metadata", `{"ticket":9007199254740993}`).OK()
	require.Equal(t, `{"ticket":9007199254740993}`, r.Get(path).OK().JSON("settings.metadata"))

	turn := r.Submit("one", "s", "go")
	id := turn.Parked()
	r.Do(http.MethodPut, path, `{}`).OK()
	r.Kill()
	r.Restart()
	r.Approve(id)
	turn.Ended()
	require.Equal(t, []string{"a"}, linesRun(t, filepath.Join(workspace, "sub")), "a turn keeps its settings")
	require.Equal(t, "a\n", turn.steps()[1].String("result.content"))
	events := r.Feed("/v1/agents/one/events?cursor=0&kinds=thread")
	require.Equal(t, "session.started", events.Next().String("kind"))
	require.Equal(t, "sub", events.Next().String("cwd"))
}

func TestOneRecallServesMemoryAndFolding(t *testing.T) {
	t.Parallel()
	type input = map[string]any
	moves := []modeltest.Item{
		modeltest.Call("remember", input{"text": "The door is blue"}),
		modeltest.Call("recall", input{"query": "door", "code": "", "offset": 0}),
		modeltest.Call("recall", input{"query": "", "limit": 5, "code": "zz"}),
		modeltest.Call("delegate", input{"agent": "clerk", "task": "look"}),
		modeltest.Say("Done."),
	}
	model := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		switch made := len(r.Results()); {
		case slices.Contains(r.Offered(), "delegate"):
			return moves[made : made+1]
		case made == 0:
			return []modeltest.Item{modeltest.Call("recall", input{"query": "door"})}
		}
		return []modeltest.Item{modeltest.Say(r.Results()[0])}
	})
	r := start(t, "MODEL_KEY="+model.Key)
	r.nativeAgent("keeper", "anthropic", model.Root, "", "memory: {namespace: home}\nsubagents: {clerk: {tools: []}}\ntools: {allow: [remember]}")
	require.Equal(t, "Done.", r.Submit("keeper", "s", "go").Ended().Text)
	results := model.Last().Results()
	require.Contains(t, results[1], "The door is blue")
	require.Contains(t, results[2], "nothing is folded")
	require.Contains(t, results[3], "unknown object member", "a sub-agent that is not given recall has only folding's")
}
