package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
)

const (
	approveAsIs = `{"kind": "approve"}`
	rejectAsIs  = `{"kind": "reject"}`
)

func (c *caller) Decide(id, decision string) reply {
	return c.Post("/v1/pending/"+id+"/decision", decision)
}

func (c *caller) Member(name string, groups ...string) *caller {
	return c.NewTokenFor(&runtimev1.CreateTokenRequest{Name: name, Scopes: []string{"decide", "run"}, Groups: groups})
}

// Ruled saves an agent that asks to run one command under some approvals, and returns its workspace.
func (c *caller) Ruled(agent, approvals, command string) string {
	root, err := c.of.Yard.Mkdir("workspace")
	require.NoError(c.of.t, err)
	c.Apply(fmt.Sprintf(`{name: %s, workspace: {root: %s}, tools: {approval: always}, approvals: %s,
harness: {kind: native, model: {provider: scripted, script: [{tool: shell, input: {command: %s}}, {text: done}]}}}`, agent, quote(root), approvals, quote(command)))
	return root
}

func startConfigured(t *testing.T, config string, env ...string) *reins {
	file := filepath.Join(t.TempDir(), "reins.yaml")
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	return start(t, append(env, "REINS_CONFIG="+file)...)
}

func TestAQuorumApprovesOnlyWhatEachVoterSaw(t *testing.T) {
	t.Parallel()
	r := start(t)
	ann, bo, cy, dee := r.Member("ann", "ops"), r.Member("bo", "ops"), r.Member("cy", "ops"), r.Member("dee", "ops")
	root := r.Ruled("fixer", `{answerers: {policy: ops}, quorum: 2, expiresAfter: 24h}`, "echo asked >> ran")
	turn := ann.Submit("fixer", "s", "go")
	first := turn.Parked()

	assert.Contains(t, ann.Decide(first, approveAsIs).Fails(fault.Forbidden), "made this request")
	bo.Decide(first, `{"kind": "approve", "forSession": true}`).Fails(fault.Invalid)
	assert.Contains(t, bo.CLI("inbox", "approve", first).OK(), "still waits, with approvals 1 of 2 (bo)")
	again := r.Member("bo", "ops").Decide(first, approveAsIs).OK()
	assert.Equal(t, "pending", again.String("status"), "a second token is the same principal")
	assert.Len(t, again.Items("votes"), 1)

	r.Kill()
	r.Restart()
	assert.Equal(t, "bo", r.Get("/v1/pending").OK().String("items.0.votes.0.by"))
	retired := cy.Decide(first, `{"kind": "approve", "input": {"command": "echo edited >> ran"}}`).OK()
	assert.Equal(t, "superseded", retired.String("resolution.reason"))
	second := retired.String("resolution.supersededBy")
	assert.Equal(t, second, turn.Parked())
	edit := r.Get("/v1/pending/" + second).OK()
	assert.Equal(t, []string{first, "echo edited >> ran", retired.String("expiresAt"), "cy"},
		[]string{edit.String("supersedes"), edit.String("action.input.command"), edit.String("expiresAt"), edit.String("votes.0.by")})
	assert.Len(t, edit.Items("votes"), 1)
	assert.Contains(t, dee.Decide(first, approveAsIs).Fails(fault.AlreadyResolved), second)
	assert.NoFileExists(t, filepath.Join(root, "ran"))

	assert.Equal(t, "cy", bo.Decide(second, approveAsIs).OK().String("resolution.editedBy"))
	turn.Ended()
	assert.Equal(t, "edited\n", contentOf(t, filepath.Join(root, "ran")))
	assert.Contains(t, r.Get("/v1/pending/"+second+"/trace").OK().JSON("steps.0.result"), "cy changed this call's input")
	feed := r.Feed("/v1/events?cursor=0")
	for _, kind := range []string{"created", "voted", "resolved", "created", "voted", "voted", "resolved"} {
		assert.Equal(t, "pending."+kind, feed.Next().String("kind"))
	}

	turn = ann.Submit("fixer", "s", "again")
	bo.Approve(turn.Parked())
	assert.Equal(t, "reject", dee.Decide(turn.Parked(), rejectAsIs).OK().String("resolution.decision"))
	turn.Ended()
	assert.Equal(t, "edited\n", contentOf(t, filepath.Join(root, "ran")))
}

func TestAnEditUnderAQuorumIsNotShownWithTheOldDiff(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Apply(`{name: writer, tools: {approval: always}, approvals: {quorum: 2},
harness: {kind: native, model: {provider: scripted, script: [{tool: write_file, input: {path: f, content: harmless}}]}}}`)
	first := r.Submit("writer", "s", "go").Parked()
	require.Contains(t, r.Get("/v1/pending/"+first).OK().String("diff"), "harmless")
	edit := r.Member("ann").Decide(first, `{"kind": "approve", "input": {"path": "f", "content": "other"}}`).OK().String("resolution.supersededBy")
	assert.Empty(t, r.Get("/v1/pending/"+edit).OK().JSON("diff"))
	assert.Contains(t, r.CLI("inbox", "show", edit).OK(), "other")
}

func TestAnApprovalForTheSessionDoesNotAnswerForAnotherUser(t *testing.T) {
	t.Parallel()
	r := start(t)
	root := r.Ruled("fixer", `{}`, "echo >> ran")
	speak := func(user string) reply {
		const turns = "/v1/agents/fixer/sessions/s/turns"
		id := r.Post(turns, `{"text": "go", "origin": {"source": "chat", "kind": "message", "channelId": "c", "user": {"id": "`+user+`", "attested": true}}}`).OK().String("turnId")
		return r.Get(turns + "/" + id + "?wait=1m").OK()
	}
	for _, user := range []string{"ann", "bo"} {
		parked := speak(user)
		require.Equal(t, "parked", parked.String("status"), user)
		r.Member(user).Decide(parked.String("pendingIds.0"), `{"kind": "approve", "forSession": true}`).OK()
		assert.Equal(t, "completed", speak(user).String("status"), user)
	}
	assert.Equal(t, "\n\n\n\n", contentOf(t, filepath.Join(root, "ran")))
}

func TestARestoreKeepsVotesAndDeadlinesOnlyWithTheirActions(t *testing.T) {
	t.Parallel()
	e := startEmbedded(t)
	ann, bo := e.Member("ann"), e.Member("bo")
	slow := ann.Decide(e.Post("/v1/asks", `{"agent": "a", "prompt": "?", "quorum": 2, "expiresAfter": "24h"}`).OK().String("id"), approveAsIs).OK()
	id, quick := slow.String("id"), e.Post("/v1/asks", `{"agent": "a", "prompt": "?", "expiresAfter": "1s"}`).OK().String("id")
	e.Kill()
	file := e.backUp()

	e.restore(file, "--keep-pending")
	assert.Equal(t, "expired", e.Get("/v1/pending/"+quick+"?wait=1m").OK().String("resolution.reason"))
	assert.JSONEq(t, slow.JSON("votes"), e.Get("/v1/pending").OK().JSON("items.0.votes"))
	again := ann.Decide(id, approveAsIs).OK()
	assert.Equal(t, []string{"pending", slow.String("expiresAt")}, []string{again.String("status"), again.String("expiresAt")})
	assert.Equal(t, "approve", bo.Decide(id, approveAsIs).OK().String("resolution.decision"))

	e.restore(file)
	bo.Decide(id, approveAsIs).Fails(fault.AlreadyResolved)
	e.Post("/v1/asks/"+id+"/claim", `{}`).Fails(fault.AlreadyResolved)
}

func TestAsksUnderRules(t *testing.T) {
	t.Parallel()
	r := start(t)
	job, ann, bo := r.NewToken("job", "ask"), r.Member("ann"), r.Member("bo")
	ask := func(rest string) reply { return job.Post("/v1/asks", `{"prompt": "May I?", `+rest+`}`) }

	r.Apply(`{name: strict, harness: {kind: external}, approvals: {quorum: 2, expiresAfter: 1h}}`)
	for rest, want := range map[string]string{
		`"quorum": 1, "expiresAfter": "48h"`: "2 1h0m0s",
		`"quorum": 3, "expiresAfter": "10m"`: "3 10m0s",
	} {
		made := ask(`"agent": "strict", ` + rest).OK()
		assert.Equal(t, want, fmt.Sprint(made.JSON("quorum"), " ", timeOf(t, made.String("expiresAt")).Sub(timeOf(t, made.String("parkedAt")))))
	}
	for _, bad := range []string{`"quorum": 0`, `"quorum": 21`, `"expiresAfter": "0s"`, `"expiresAfter": "-1h"`, `"answerers": {"user": "ann"}`} {
		ask(`"agent": "strict", ` + bad).Fails(fault.Invalid)
	}

	const call = `"agent": "free", "session": "s", "action": {"tool": "deploy", "input": {}}`
	ann.Decide(ask(call).OK().String("id"), `{"kind": "approve", "forSession": true}`).OK()
	assert.Equal(t, "answered", ask(call).OK().String("status"))
	assert.Equal(t, "pending", ask(call+`, "quorum": 2`).OK().String("status"), "one person's grant is no quorum")

	question := ask(`"agent": "strict", "schema": {"type": "integer"}`).OK().String("id")
	proposal := ann.Decide(question, `{"kind": "approve", "input": 9007199254740993}`).OK().String("resolution.supersededBy")
	assert.Contains(t, r.Get("/v1/pending/"+proposal).OK().String("prompt"), "the answer of ann: 9007199254740993")
	bo.Approve(proposal)
	job.Post("/v1/asks/"+question+"/claim", `{}`).Fails(fault.AlreadyResolved)
	assert.Equal(t, "9007199254740993", job.Post("/v1/asks/"+proposal+"/claim", `{}`).OK().JSON("input"))

	gateOnEdit := func() (*screen, string) {
		gate := unattended(t, job.Command("gate", "--quorum", "2", "touch", "asked"))
		return gate, ann.Decide(gate.PendingID(), `{"kind": "approve", "input": {"argv": ["touch", "edited"], "cwd": `+quote(r.Home)+`}}`).OK().String("resolution.supersededBy")
	}
	gate, edit := gateOnEdit()
	require.NoError(t, gate.command.Process.Signal(os.Interrupt))
	gate.Exits(130)
	assert.Equal(t, "withdrawn", r.Get("/v1/pending/"+edit).OK().String("resolution.reason"))
	gate, edit = gateOnEdit()
	bo.Approve(edit)
	gate.Exits(0)
	assert.FileExists(t, filepath.Join(r.Home, "edited"))
	assert.Equal(t, 126, job.CLI("gate", "--expires-after", "1ms", "touch", "asked").Code)
	assert.NoFileExists(t, filepath.Join(r.Home, "asked"))
}

func timeOf(t *testing.T, text string) time.Time {
	at, err := time.Parse(time.RFC3339Nano, text)
	require.NoError(t, err)
	return at
}

func TestADeadlineThatPassesWhileTheServerIsDown_Field08(t *testing.T) {
	t.Parallel()
	r := start(t)
	forever, turns, roots, ids := r.Ask("No rule"), map[string]turn{}, map[string]string{}, map[string]string{}
	for _, mode := range []string{"reject", "cancel"} {
		roots[mode] = r.Ruled(mode, `{expiresAfter: 2s, onExpiry: `+mode+`}`, "touch ran")
	}
	feed := r.Feed("/v1/events")
	var deadline time.Time
	for mode := range roots {
		turns[mode] = r.Submit(mode, "s", "go")
	}
	for len(ids) < len(roots) {
		if event := feed.Next(); event.String("kind") == "pending.created" {
			ids[event.String("pending.agent")], deadline = event.String("pending.id"), timeOf(t, event.String("pending.expiresAt"))
		}
	}
	r.Kill()
	<-time.After(time.Until(deadline))
	r.Restart()

	for mode, want := range map[string][2]string{"reject": {"answered", "TURN_STATUS_COMPLETED"}, "cancel": {"retired", "TURN_STATUS_CANCELLED"}} {
		ended := r.Get("/v1/pending/" + ids[mode] + "?wait=1m").OK()
		assert.Equal(t, want, [2]string{ended.String("status"), turns[mode].Ended().GetStatus().String()})
		late := r.Decide(ids[mode], approveAsIs)
		assert.Contains(t, late.Fails(fault.AlreadyResolved), "expired")
		assert.Equal(t, "expired", late.String("resolution.reason"))
		assert.NoFileExists(t, filepath.Join(roots[mode], "ran"))
	}
	r.Approve(forever)
}

func TestVotesEditsAndDeadlinesRace(t *testing.T) {
	t.Parallel()
	r := start(t)
	var voters []*caller
	for i := range 6 {
		voters = append(voters, r.Member(fmt.Sprint("voter", i%4)))
	}
	for round := range 24 {
		id := r.Post("/v1/asks", fmt.Sprintf(`{"agent": "a", "prompt": "?", "action": {"tool": "t", "input": 0}, "quorum": 3, "expiresAfter": "%dus"}`, 200<<(round/2))).OK().String("id")
		replies := make([]reply, len(voters))
		var racing sync.WaitGroup
		for i, voter := range voters {
			decision := approveAsIs
			if i == 3 {
				decision = []string{approveAsIs, rejectAsIs, `{"kind": "approve", "input": 1}`}[round%3]
			}
			racing.Go(func() { replies[i] = voter.Decide(id, decision) })
		}
		racing.Wait()
		end, winners := r.Get("/v1/pending/"+id+"?wait=1m").OK(), 0
		for _, told := range replies {
			switch {
			case told.Status != http.StatusOK:
				told.Fails(fault.AlreadyResolved)
			case told.String("status") == "pending":
				continue
			default:
				winners++
			}
			assert.JSONEq(t, end.JSON("resolution"), told.JSON("resolution"))
		}
		assert.Equal(t, !timeOf(t, end.String("resolution.at")).Before(timeOf(t, end.String("expiresAt"))), winners == 0, "exactly what is late expires")
		assert.LessOrEqual(t, winners, 1)
	}
}

func TestPoliciesRemindersAndEscalation(t *testing.T) {
	t.Parallel()
	r := startConfigured(t, `
inboxes:
  default:
    policies:
      refunds: {groups: [support], when: 'action.input.amount <= scope.most || "leads" in principal.groups'}
      owners: {users: [cy]}
  acme:
    policies:
      elsewhere: {when: "true"}`)
	ann, bo, cy := r.Member("ann", "support", "owners"), r.Member("bo", "support", "leads"), r.Member("cy")
	ask := func(agent, input, rest string) string {
		return r.Post("/v1/asks", `{"prompt": "?", "agent": "`+agent+`", "action": {"tool": "refund", "input": `+input+`}`+rest+`}`).OK().String("id")
	}
	r.Apply(`{name: shop, harness: {kind: external}, approvals: {answerers: {policy: refunds, scope: {most: 100}}}}`)
	small, large := ask("shop", `{"amount": 100}`, ""), ask("shop", `{"amount": 101}`, "")
	cy.Decide(small, approveAsIs).Fails(fault.Forbidden)
	ann.Decide(large, approveAsIs).Fails(fault.Forbidden)
	assert.Contains(t, ann.Decide(small, `{"kind": "approve", "input": {"amount": 5000}}`).Fails(fault.Forbidden), "with this edit")
	assert.Contains(t, ann.Decide(ask("shop", `{}`, ""), approveAsIs).Fails(fault.Forbidden), "failed, and so allows no one")
	bo.Decide(ask("free", `1`, `, "answerers": {"policy": "elsewhere"}`), approveAsIs).Fails(fault.Forbidden)
	ann.Approve(small)
	bo.Approve(large)

	const escalating = `{name: %s, harness: {kind: external}, approvals: {answerers: {policy: owners}, %s, escalate: {after: %s, to: {policy: support}}}}`
	r.Apply(fmt.Sprintf(escalating, "slow", "excludeRequester: true", "24h"))
	ann.Decide(ask("slow", `1`, ""), approveAsIs).Fails(fault.Forbidden)
	r.Apply(fmt.Sprintf(escalating, "quick", "remindEvery: 1s", "1ms"))
	feed := r.Feed("/v1/events?agent=quick")
	open, narrowed := ask("quick", `1`, ""), ask("quick", `1`, `, "answerers": {"policy": "leads"}`)
	seen := map[string]int{}
	for seen["pending.reminded"+open] == 0 || seen["pending.reminded"+narrowed] == 0 {
		if event := feed.Next(); event.String("kind") != "pending.created" {
			seen[event.String("kind")+event.String("pendingId")]++
		}
	}
	assert.Equal(t, []int{1, 1}, []int{seen["pending.escalated"+open], seen["pending.escalated"+narrowed]})
	assert.Equal(t, "support", r.Get("/v1/pending?agent=quick").OK().String("items.0.escalatedTo.policy"))
	ann.Decide(narrowed, approveAsIs).Fails(fault.Forbidden)
	bo.Approve(narrowed)
	assert.Contains(t, ann.Decide(open, `{"kind": "approve", "forSession": true}`).Fails(fault.Forbidden), "later requests")
	ann.Approve(open)
	assert.Contains(t, r.CLI("audit", "log", "--pending", open).OK(), "request.escalated")
}
