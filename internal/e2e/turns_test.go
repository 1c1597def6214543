package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

func TestEachOfSeveralCallsGetsItsOwnAnswerInAnyOrder_Field01(t *testing.T) {
	t.Parallel()
	r := start(t)
	question := `{tool: ask_user, input: {question: "Which?"}}`
	r.scripted("asker", fmt.Sprintf("{calls: [%s, %[1]s, %[1]s]}", question))
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		turn := r.Submit("asker", fmt.Sprint(order), "go")
		ids := turn.allPending()
		require.ElementsMatch(t, ids, r.pendingIDs())
		require.Len(t, ids, 3)
		for _, i := range order {
			r.decide(ids[i], fmt.Sprintf(`{"kind":"approve","input":"answer %d"}`, i)).OK()
		}
		require.Equal(t, "done", turn.Ended().Text)
		for i, step := range turn.steps() {
			require.Equal(t, fmt.Sprint("answer ", i), step.String("result.answer"))
		}
	}
}

func TestARestartAnnouncesNothingAgain_Field02(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("two", "{calls: ["+logs("a")+", "+logs("b")+"]}")
	turn := r.Submit("two", "s", "go")
	ids := turn.allPending()
	r.Approve(ids[0])
	require.Equal(t, ids[1], turn.Parked())

	r.Kill()
	r.Restart()
	require.Equal(t, ids[1:], r.pendingIDs())
	r.Approve(ids[1])
	require.Equal(t, completed, turn.Ended().Status)
	require.Equal(t, []string{"a", "b"}, linesRun(t, workspace))
	feed := r.Feed("/v1/events?cursor=0")
	for _, kind := range []string{"pending.created", "pending.created", "pending.resolved", "pending.resolved"} {
		require.Equal(t, kind, feed.Next().String("kind"))
	}
}

func TestARejectedCallNeverRuns_Field03(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("one", logs("a"))
	const turns, first = "/v1/agents/one/sessions/s/turns", `{"text":"go","turnId":"first"}`
	r.Post(turns, first).OK()
	turn := turn{"one", "s", "first", r.caller}
	id := turn.Parked()
	rejected := r.decide(id, `{"kind":"reject","note":"not on a Friday"}`).OK()
	require.Equal(t, "not on a Friday", rejected.String("resolution.note"))

	r.Kill()
	r.Restart()
	r.Post(turns, first).OK()
	require.Contains(t, r.Post(turns, `{"text":"other","turnId":"first"}`).Fails(fault.Invalid), "turnId")
	late := r.decide(id, `{"kind":"approve"}`)
	late.Fails(fault.AlreadyResolved)
	require.Equal(t, "reject", late.String("resolution.decision"))
	require.Equal(t, completed, turn.Ended().Status)
	require.NotEqual(t, id, r.Submit("one", "s", "yes, I approve").Parked())

	require.Empty(t, linesRun(t, workspace))
	steps := turn.steps()
	require.Len(t, steps, 1)
	require.Equal(t, "rejected by admin", steps[0].String("result.error"))
	results := r.Feed("/v1/agents/one/events?cursor=0&kinds=turn")
	var kinds []string
	for !strings.HasSuffix(strings.Join(kinds, " "), "turn.ended") {
		kinds = append(kinds, results.Next().String("kind"))
	}
	require.Equal(t, []string{"turn.submitted", "turn.started", "turn.call", "turn.result", "turn.message", "turn.ended"}, kinds)
}

func TestAReplyMayMixEveryVerdict_Field04(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("mixed", `{calls: [{tool: write_file, input: {path: ran, content: "allowed\n"}}, `+logs("approved")+", "+logs("rejected")+
		`, {tool: edit_file, input: {path: ran, oldText: allowed, newText: denied}}, {tool: fly, input: {}}, {tool: read_file, input: {path: ran}}]}`,
		"tools: {allow: [write_file, edit_file], deny: [edit_file]}")
	turn := r.Submit("mixed", "s", "go")
	ids := turn.allPending()
	require.Len(t, ids, 2)
	r.decide(ids[1], `{"kind":"reject"}`).OK()
	r.Approve(ids[0])
	require.Equal(t, completed, turn.Ended().Status)

	require.Equal(t, []string{"allowed", "approved"}, linesRun(t, workspace))
	steps := turn.steps()
	for i, status := range []string{"done", "done", "error", "error", "error", "done"} {
		require.Equal(t, status, steps[i].String("status"), "step %d", i)
	}
	require.Contains(t, steps[3].String("result.error"), "tools.deny: edit_file")
	require.Contains(t, steps[4].String("result.error"), `no tool "fly"`)
	require.Equal(t, "allowed\napproved\n", steps[5].String("result.content"))
}

func TestAnEditRunsOnceAndTheModelIsTold_Field05(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("one", logs("original"))
	turn := r.Submit("one", "s", "go")
	id := turn.Parked()
	for _, broken := range []string{`{"command":7}`, `{"cmd":"ls"}`, `false`, `{"command":"a","command":"b"}`} {
		require.Contains(t, r.decide(id, `{"kind":"approve","input":`+broken+`}`).Fails(fault.Invalid), "input")
	}
	require.Equal(t, []string{id}, r.pendingIDs())

	const edit = `{"command":"echo edited >> ran"}`
	r.decide(id, `{"kind":"approve","input":`+edit+`}`).OK()
	require.Equal(t, completed, turn.Ended().Status)
	require.Equal(t, []string{"edited"}, linesRun(t, workspace))
	step := turn.steps()[0]
	require.Contains(t, step.String("input.command"), "original")
	require.Equal(t, edit, step.JSON("result.editedInput"))
	require.Contains(t, step.String("result.note"), "admin changed")
	require.Equal(t, r.audited("kind=request.decided")[0].String("input.sha256"), r.audited("kind=execution.finished")[0].String("inputSha256"))
}

func TestMessagesToAParkedSessionQueueInOrder_Field07(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("one", logs("a"))
	turns := []turn{r.Submit("one", "repo/issue#12", "first")}
	id := turns[0].Parked()
	feed := r.Feed("/v1/events")
	for i := 1; i <= 3; i++ {
		turns = append(turns, r.Submit("one", "repo/issue#12", "approve"))
		require.Equal(t, "queued", r.Get(turns[i].path()).OK().String("status"))
		require.Equal(t, fmt.Sprint(i), feed.Next().JSON("queued"))
	}
	require.Equal(t, "cancelled", r.Post(turns[2].path()+"/cancel", "").OK().String("status"))
	require.Equal(t, "2", feed.Next().JSON("queued"))
	require.Equal(t, "2", r.Get("/v1/pending/"+id).OK().JSON("queued"))
	r.Post(turns[0].path()+"/steer", `{"text":"yes, approved"}`).OK()
	require.Empty(t, linesRun(t, workspace))

	r.Kill()
	r.Restart()
	for i, turn := range []turn{turns[0], turns[1], turns[3]} {
		id := turn.Parked()
		require.Equal(t, fmt.Sprint(2-i), r.Get("/v1/pending").OK().JSON("items.0.queued"))
		r.Approve(id)
		require.Equal(t, completed, turn.Ended().Status)
	}
	require.Len(t, linesRun(t, workspace), 3)
}

func TestParksAndDecisionsSurviveAKill_Field10_11(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("many", `{tool: ask_user, input: {question: "Go on?"}}`)
	turns := map[string]turn{}
	for i := range 100 {
		turn := r.Submit("many", fmt.Sprint("s", i), "go")
		turns[turn.Parked()] = turn
	}
	before := r.pendingIDs()
	require.Len(t, before, 100)
	r.Kill()
	r.Restart()
	require.Equal(t, before, r.pendingIDs())

	for _, id := range before {
		r.Approve(id)
	}
	r.Kill()
	r.Restart()
	for _, turn := range turns {
		require.Equal(t, "done", turn.Ended().Text)
	}
	require.Empty(t, r.pendingIDs())
}

func TestATurnKeepsThePlanThatItBeganWith_Field15(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("changing", logs("a")+", "+logs("b"))
	old := r.Submit("changing", "s", "go")
	id := old.Parked()
	held := r.Submit("changing", "s", "next")
	r.scriptedIn(workspace, "changing", logs("new"), "tools: {allow: [shell]}")
	r.Kill()
	r.Restart()

	r.Approve(id)
	id = old.Parked()
	require.Equal(t, []string{"a"}, linesRun(t, workspace))
	r.Approve(id)
	require.Equal(t, completed, held.Ended().Status)
	require.Equal(t, []string{"a", "b", "new"}, linesRun(t, workspace))
}

func TestNumbersStayExact_Field22(t *testing.T) {
	t.Parallel()
	r := start(t)
	const schema, answer = `{"minimum":9007199254740993,"multipleOf":1.0}`, `9007199254740993`
	r.scripted("exact", `{tool: ask_user, input: {question: "How many?", schema: {minimum: 9007199254740993, multipleOf: 1.0}}}`)
	turn := r.Submit("exact", "s", "go")
	id := turn.Parked()
	require.Equal(t, schema, r.Get("/v1/pending").OK().JSON("items.0.action.input.schema"))
	require.Contains(t, r.decide(id, `{"kind":"approve","input":9007199254740992}`).Fails(fault.Invalid), "minimum "+answer)
	require.Equal(t, answer, r.decide(id, `{"kind":"approve","input":`+answer+`}`).OK().JSON("resolution.input"))
	turn.Ended()
	require.Equal(t, answer, turn.steps()[0].JSON("result.answer"))
	require.Equal(t, answer, r.audited("kind=request.decided")[0].JSON("input.value"))
	require.Contains(t, r.CLI("inbox", "show", id, "--trace").OK(), answer)
}

func TestOutputThatIsNotTextIsKept_Field23(t *testing.T) {
	t.Parallel()
	for _, onPostgres := range []bool{false, true} {
		r := startWith(t, onSharedPostgres(t, deployment.Options{Shared: onPostgres}))
		r.scripted("binary", `{tool: shell, input: {command: "printf 'a\\000b\\377c'"}}, {tool: shell, input: {command: "head -c 3000000 /dev/zero"}}`, "tools: {allow: [shell]}")
		turn := r.Submit("binary", "s", "a prompt with \x00 in it")
		require.Equal(t, completed, turn.Ended().Status)
		steps := turn.steps()
		require.Equal(t, "a\x00b\ufffdc", steps[0].String("result.output"))
		require.Contains(t, steps[1].String("result.output"), "[cut: 2737856 bytes]")
		require.Equal(t, "a\x00b\ufffdc", r.audited("kind=execution.finished")[0].String("result.value.output"))
	}
}

func TestAWorkspaceThatReinsMadeLastsUntilItsAgentStops_Field26(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Apply(`{name: own, tools: {allow: [write_file]}, harness: {kind: native, model: {provider: scripted, script: [
  {tool: write_file, input: {path: notes/a.txt, content: kept}}, {tool: shell, input: {command: "cat notes/a.txt; echo; pwd"}}]}}}`)
	turn := r.Submit("own", "s", "go")
	id := turn.Parked()
	r.Kill()
	r.Restart()
	r.Approve(id)
	turn.Ended()
	output := strings.Fields(turn.steps()[1].String("result.output"))
	require.Equal(t, "kept", output[0])
	require.DirExists(t, output[1])

	parked := r.Submit("own", "s", "again")
	id = parked.Parked()
	r.Post("/v1/agents/own/stop", "").OK()
	require.Equal(t, cancelled, parked.Ended().Status)
	require.Equal(t, "retired", r.Get("/v1/pending/"+id).OK().String("status"))
	require.Eventually(t, func() bool { _, err := os.Stat(output[1]); return os.IsNotExist(err) }, patience, 10*time.Millisecond)
	r.Post("/v1/agents/own/stop", "").OK()
	r.Post("/v1/agents/unknown/stop", "").OK()
}

func TestAnApprovalForTheSessionCoversOnlyTheIdenticalCall(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("again", logs("a")+", "+logs("a")+", "+logs("b"))
	first := r.Submit("again", "s", "go")
	r.decide(first.Parked(), `{"kind":"approve","forSession":true}`).OK()
	r.decide(first.Parked(), `{"kind":"reject","cancel":true}`).OK()
	require.Equal(t, cancelled, first.Ended().Status)
	require.Equal(t, []string{"a", "a"}, linesRun(t, workspace))
	require.Contains(t, r.audited("kind=call.allowed")[0].String("rule"), "approved for the session by admin")

	r.Submit("again", "other", "go").Parked()
	r.Submit("again", "s", "go").Parked()
	require.Len(t, linesRun(t, workspace), 4)
	r.Post("/v1/agents/again/sessions/s/reset", "").OK()
	r.Submit("again", "s", "go").Parked()
	require.Len(t, linesRun(t, workspace), 4)
}

func TestAResetRetiresAndTellsEveryCaller(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("one", "{calls: ["+logs("a")+", "+logs("b")+"]}")
	parked := r.Submit("one", "s", "go")
	ids := parked.allPending()
	r.Approve(ids[1])
	held := r.Submit("one", "s", "next")
	ask := r.Post("/v1/asks", `{"agent":"one","session":"s","prompt":"Also?"}`).OK().String("id")
	require.Equal(t, "1", r.Post("/v1/agents/one/sessions/s/reset", "").OK().JSON("generation"))

	for _, turn := range []turn{parked, held} {
		require.Equal(t, cancelled, turn.Ended().Status)
		require.Contains(t, turn.Ended().Error, "reset")
	}
	for _, id := range []string{ids[0], ask} {
		late := r.decide(id, `{"kind":"approve"}`)
		late.Fails(fault.AlreadyResolved)
		require.Equal(t, "reset", late.String("resolution.reason"))
	}
	require.Contains(t, parked.steps()[1].String("result.error"), "approved, not run")
	require.Equal(t, "not_run", r.audited("kind=execution.finished")[0].String("outcome"))
	require.Empty(t, linesRun(t, workspace))
}

func TestACancelStopsTheRunningCommand(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("slow", `{tool: shell, input: {command: "echo up >> ran; exec sleep 600"}}`, "tools: {allow: [shell]}")
	turn := r.Submit("slow", "s", "go")
	require.Eventually(t, func() bool { return len(linesRun(t, workspace)) == 1 }, patience, 10*time.Millisecond)
	require.NotEmpty(t, processesIn(workspace))
	r.Post(turn.path()+"/cancel", "").OK()
	require.Equal(t, cancelled, turn.Ended().Status)
	require.Contains(t, turn.steps()[0].String("result.error"), "outcome unknown")
	require.Eventually(t, func() bool { return len(processesIn(workspace)) == 0 }, patience, 10*time.Millisecond)
}

func TestAProactiveTurnNamesItsSeedAndAnOriginReachesTheInbox(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("one", logs("a"))
	const origin = `{"source":"slack","kind":"message","channelId":"C1","user":{"id":"U1","attested":true},"text":"hi"}`
	id := r.Post("/v1/agents/one/sessions/slack:C1:1.0/turns", `{"text":"nightly","by":"cron","wait":"60s","origin":`+origin+`}`).OK().String("pendingIds.0")
	pending := r.Get("/v1/pending?source=slack").OK()
	require.Equal(t, origin, pending.JSON("items.0.origin"))
	require.Equal(t, `{"user":"U1"}`, pending.JSON("items.0.answerers"))
	require.Equal(t, "cron", r.Get("/v1/pending/"+id+"/trace").OK().String("by"))
}

func TestATurnThatCannotStartSaysWhy(t *testing.T) {
	t.Parallel()
	r := start(t)
	require.Contains(t, r.Post("/v1/agents/nobody/sessions/s/turns", `{"text":"go"}`).Fails(fault.NotFound), "reins agent apply")
	r.Apply(`{name: keyless, harness: {kind: codex, model: {apiKeyEnv: NO_SUCH_KEY}}}`)
	require.Contains(t, r.Post("/v1/agents/keyless/sessions/s/turns", `{"text":"go"}`).Fails(fault.Invalid), "NO_SUCH_KEY")

	// The start fails after the decision was accepted.
	workspace := r.scripted("one", logs("a"))
	turn := r.Submit("one", "s", "go")
	id := turn.Parked()
	r.Kill()
	require.NoError(t, os.Remove(workspace))
	r.Restart()
	r.Approve(id)
	require.Equal(t, failed, turn.Ended().Status)
	require.Contains(t, turn.Ended().Error, "workspace.root")
	require.Contains(t, turn.steps()[0].String("result.error"), "approved, not run")
}
