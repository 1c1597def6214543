package e2e

import (
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
)

// auditTrail returns the entries that a query finds, having checked their kinds.
func auditTrail(t *testing.T, c *caller, query string, kinds ...string) []document {
	t.Helper()
	entries := c.Get("/v1/audit/entries?" + query).OK().Items("items")
	var got []string
	for _, entry := range entries {
		got = append(got, entry.String("kind"))
	}
	require.Equal(t, kinds, got)
	return entries
}

func TestTheAuditLogShowsThatTheEditIsWhatRan(t *testing.T) {
	r := start(t)
	r.Scripted("fixer", "echo original")
	submitted := r.Submit("fixer", "s", "go")
	id := submitted.Parked()
	const edit = `{"command":"printf 'a\\000b\\377'"}`
	r.NewToken("ana", "decide").Post("/v1/pending/"+id+"/decision", `{"kind": "approve", "input": `+edit+`}`).OK()
	submitted.Ended()

	trail := auditTrail(t, r.NewToken("auditor", "audit"), "pendingId="+id, "request.created", "request.decided", "execution.begun", "execution.finished")
	assert.Equal(t, "echo original", trail[0].String("input.value.command"))
	assert.Equal(t, "ana", trail[1].String("actor"))
	assert.Equal(t, edit, trail[1].JSON("input.value"))
	hash := fmt.Sprintf("%x", sha256.Sum256([]byte(edit)))
	assert.Equal(t, []string{hash, hash, hash}, []string{trail[1].String("input.sha256"), trail[2].String("inputSha256"), trail[3].String("inputSha256")})
	assert.Equal(t, "reins", trail[3].String("executor"))
	assert.Equal(t, "done", trail[3].String("outcome"))
	assert.Contains(t, trail[3].JSON("result.value"), "a\\u0000b\uFFFD")
}

func TestAnAskIsAuditedExactlyAndALargeResultByItsHash(t *testing.T) {
	r := start(t)
	bot := r.NewToken("bot", "ask")
	const input = `{"z":9007199254740993,"a":1.10,"nul":"\u0000"}`
	id := bot.Post("/v1/asks", `{"agent": "payer", "prompt": "Pay?", "action": {"tool": "pay", "input": `+input+`}}`).OK().String("id")
	r.Approve(id)
	bot.Post("/v1/asks/"+id+"/claim", "{}").OK()
	result := quote(strings.Repeat("x", 100_000))
	bot.Post("/v1/asks/"+id+"/result", `{"result": `+result+`}`).OK()

	trail := auditTrail(t, r.caller, "agent=payer", "request.created", "request.decided", "execution.begun", "execution.finished")
	assert.Equal(t, "bot", trail[0].String("actor"))
	assert.Equal(t, input, trail[0].JSON("input.value"))
	assert.Equal(t, trail[0].String("input.sha256"), trail[3].String("inputSha256"))
	assert.Equal(t, "external", trail[3].String("executor"))
	assert.Equal(t, fmt.Sprintf(`{"sha256":"%x","size":%d}`, sha256.Sum256([]byte(result)), len(result)), trail[3].JSON("result"))
	assert.Contains(t, r.CLI("audit", "log", "--json").OK(), string(trail[0].Body))
}

func TestRulingsAndAdministrationAreAudited(t *testing.T) {
	r := start(t)
	r.Apply(`{"name": "ruled", "tools": {"allow": ["write_file"], "deny": ["read_file"]}, "harness": {"kind": "native", "model": {"provider": "scripted", "script": [
{"tool": "write_file", "input": {"path": "a", "content": "x"}}, {"tool": "read_file", "input": {"path": "a"}},
{"tool": "shell", "input": {"command": "true"}}, {"text": "done"}]}}}`)
	r.Submit("ruled", "s", "go").Parked()
	ana := r.NewToken("ana", "run")
	ana.Post("/v1/agents/ruled/sessions/s/reset", "{}").OK()
	_, err := r.Runtime.RevokeToken(r.Context(), &runtimev1.RevokeTokenRequest{Id: ana.TokenID})
	require.NoError(t, err)

	rulings := auditTrail(t, r.caller, "kind=call", "call.allowed", "call.denied")
	assert.Contains(t, rulings[0].String("rule"), "write_file")
	assert.Contains(t, rulings[1].String("rule"), "read_file")
	auditTrail(t, r.caller, "kind=execution", "execution.begun", "execution.finished")
	auditTrail(t, r.caller, "actor=ana", "request.retired", "turn.cancelled", "session.reset")
	assert.Equal(t, "ruled", auditTrail(t, r.caller, "kind=plan", "plan.applied")[0].String("plan.value.name"))
	assert.Equal(t, ana.TokenID, auditTrail(t, r.caller, "kind=token.revoked", "token.revoked")[0].String("token.id"))
	assert.NotContains(t, string(r.Get("/v1/audit/entries").OK().Body), ana.Token)
}

func TestAnApprovalThatWasNeverUsedIsAudited(t *testing.T) {
	r := start(t)
	applyShellBatch(r.caller, "fixer", 2)
	submitted := r.Submit("fixer", "s", "go")
	submitted.Parked()
	// The newer call waits for the older one, which is never answered.
	id := r.Get("/v1/pending").OK().String("items.0.id")
	r.Approve(id)
	r.Post(submitted.path()+"/cancel", "{}").OK()
	trail := auditTrail(t, r.caller, "pendingId="+id, "request.created", "request.decided", "execution.finished")
	assert.Equal(t, "not_run", trail[2].String("outcome"))
}

func TestTheAuditLogNeedsItsScopeAndKeepsToItsTenantAndAgents(t *testing.T) {
	r := start(t)
	r.Ask("secret")
	r.NewToken("ana", "decide", "run", "ask").Get("/v1/audit/entries").Fails(fault.Forbidden)
	narrow := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "bo", Scopes: []string{"audit"}, Agents: []string{"mine"}})
	auditTrail(t, narrow, "")
	narrow.Get("/v1/audit/entries?agent=asker").Fails(fault.Forbidden)
	stranger := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "eve", Scopes: []string{"audit"}, Tenant: "other"})
	assert.Equal(t, "1", auditTrail(t, stranger, "", "token.created")[0].JSON("seq"))
}

func TestKillsLeaveEachRequestInTheAuditLogOnce(t *testing.T) {
	r := start(t)
	var asked []string
	for range 2 {
		for range 5 {
			asked = append(asked, r.Ask("May I?"))
		}
		for _, node := range r.Nodes {
			node.Kill()
		}
		r.Restart()
	}
	page := r.Get("/v1/audit/entries").OK()
	var logged []string
	for i, entry := range page.Items("items") {
		assert.Equal(t, strconv.Itoa(i+1), entry.JSON("seq"))
		if entry.String("kind") == "request.created" {
			logged = append(logged, entry.String("pendingId"))
		}
	}
	assert.Equal(t, asked, logged)

	stream, err := r.Audit.WatchEntries(r.Context(), &auditv1.WatchEntriesRequest{Cursor: page.String("feedCursor")})
	require.NoError(t, err)
	id := r.Ask("And now?")
	next, err := stream.Recv()
	require.NoError(t, err)
	assert.Equal(t, id, next.GetEntry().GetPendingId())
}
