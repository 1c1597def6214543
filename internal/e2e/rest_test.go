package e2e

import (
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson/schematest"
	"github.com/reins-dev/reins/internal/testenv"
)

// questionPlan parks every turn on a question, and so runs no command.
const questionPlan = `{"name": "asking", "sandbox": {"isolation": "none"}, "harness": {"kind": "native", "model": {"provider": "scripted",
"script": [{"tool": "ask_user", "input": {"question": "Which?"}}, {"text": "done"}]}}}`

// tour records the documented operations that a test has called.
type tour struct {
	*caller
	t    *testing.T
	seen map[string]bool
}

func (v tour) note(method, path string) *http.Request {
	request, err := http.NewRequest(method, path, nil)
	require.NoError(v.t, err)
	v.seen[schematest.Operation(request)] = true
	return request
}

// call needs a success, and checks the request's body as the kit checks the reply's.
func (v tour) call(method, path, body string) reply {
	v.t.Helper()
	if request := v.note(method, path); body != "" {
		schematest.CheckRequest(v.t, request, []byte(body))
	}
	return v.Do(method, path, body).OK()
}

func (v tour) get(path string) reply        { v.t.Helper(); return v.call(http.MethodGet, path, "") }
func (v tour) post(path, body string) reply { v.t.Helper(); return v.call(http.MethodPost, path, body) }

// kinds reads a feed from its beginning to the first event of a kind.
func (v tour) kinds(path, last string) (kinds []string) {
	v.t.Helper()
	v.note(http.MethodGet, path)
	for events := v.Feed(path); !slices.Contains(kinds, last); {
		kinds = append(kinds, events.Next().String("kind"))
	}
	return kinds
}

func TestEveryRouteKeepsToTheOpenAPIDocument(t *testing.T) {
	t.Parallel()
	v := tour{start(t).caller, t, map[string]bool{}}
	v.visitServer()
	v.visitTurns()
	v.visitAsks()
	v.visitTokens()
	v.visitProofs()

	assert.Equal(t, "request.decided", v.get("/v1/audit/entries?kind=request.decided&limit=1").String("items.0.kind"))
	assert.Contains(t, v.kinds("/v1/audit/events?cursor=0", "token.revoked"), "execution.finished")
	for _, operation := range schematest.Operations() {
		assert.True(t, v.seen[operation], "%s was not called", operation)
	}
}

func (v tour) visitProofs() {
	assert.Equal(v.t, "1", v.post("/v1/audit/events", `{"events": [{"id": "e-1", "kind": "agent.handoff", "to": "billing"}]}`).JSON("recorded"))
	assert.Len(v.t, v.get("/v1/audit/keys").Items("keys"), 1)
	assert.NotEmpty(v.t, v.get("/v1/audit/checkpoint?extends=1").Items("consistency"))
	assert.Equal(v.t, v.get("/v1/audit/export?size=1").String("lines"), v.get("/v1/audit/proof?seq=1").String("entries.0.line")+"\n")
	id := v.get("/v1/audit/entries?kind=request.decided").String("items.0.pendingId")
	assert.Equal(v.t, id, v.get("/v1/audit/receipts/"+id).String("summary.pendingId"))
}

func (v tour) visitServer() {
	v.get("/healthz")
	v.get("/readyz")
	assert.Equal(v.t, "3.1.0", v.get("/openapi.json").String("openapi"))
	assert.Equal(v.t, v.get("/schema/supervise.json").String("$id"), v.get("/.well-known/reins").String("schemaId"))

	// Only a dead replica can be forgotten.
	forget := "/v1/replicas/" + v.get("/v1/replicas").String("items.0.id") + "/forget"
	v.note(http.MethodPost, forget)
	v.Post(forget, "").Fails(fault.Invalid)
}

func (v tour) visitTurns() {
	const agent, session = "/v1/agents/asking", "/v1/agents/asking/sessions/s"
	assert.Equal(v.t, "stopped", v.call(http.MethodPut, agent, questionPlan).String("status"))
	assert.Equal(v.t, "started", v.post(agent+"/start", "").String("status"))
	assert.Equal(v.t, "native", v.get(agent).String("plan.harness.kind"))
	assert.Equal(v.t, "asking", v.get("/v1/agents").String("items.0.name"))

	first := v.post(session+"/turns?wait=1m", `{"text": "one", "turnId": "t1", "by": "cron"}`)
	require.Equal(v.t, "parked", first.String("status"))
	pending := "/v1/pending/" + first.String("pendingIds.0")
	second := `{"text": "two", "turnId": "t2", "origin": {"source": "slack", "kind": "message", "channelId": "C1", "user": {"id": "U1"}}}`
	assert.Equal(v.t, "queued", v.post(session+"/turns", second).String("status"))
	assert.Equal(v.t, "1", v.get(pending).JSON("queued"))
	assert.Equal(v.t, "1", v.get(session).JSON("queued"))
	assert.Equal(v.t, "pending", v.get(pending+"/trace").String("steps.0.status"))
	v.post(session+"/turns/t1/steer", `{"text": "be quick"}`)
	v.post(pending+"/decision", `{"kind": "approve", "input": "this one"}`)
	assert.Equal(v.t, "done", v.get(session+"/turns/t1?wait=1m").String("text"))
	assert.Equal(v.t, "cron", v.get(session+"/turns/t1/trace").String("by"))

	assert.Equal(v.t, "parked", v.get(session+"/turns/t2?wait=1m").String("status"))
	assert.Equal(v.t, "slack", v.get("/v1/pending?agent=asking").String("items.0.origin.source"))
	assert.Equal(v.t, "cancelled", v.post(session+"/turns/t2/cancel", "").String("status"))
	assert.Len(v.t, v.get(session+"/turns").Items("items"), 2)
	assert.Equal(v.t, "0", v.get(session+"/context").JSON("layers"))
	assert.Equal(v.t, "1", v.post(session+"/reset", "").JSON("generation"))
	assert.Equal(v.t, "[1.10]", v.call(http.MethodPut, session, `{"metadata": [1.10]}`).JSON("settings.metadata"))
	assert.Equal(v.t, "s", v.get(agent+"/sessions").String("items.0.session"))

	assert.Subset(v.t, v.kinds(agent+"/events?cursor=0", "session.reset"),
		[]string{"turn.submitted", "turn.started", "turn.call", "request.created", "turn.steered", "request.resolved", "turn.result", "turn.message", "turn.ended"})
	assert.Equal(v.t, []string{"session.started", "request.created", "request.resolved"}, v.kinds(agent+"/events?cursor=0&kinds=request,session", "request.resolved"))
	assert.Equal(v.t, []string{"pending.created", "pending.updated", "pending.resolved"}, v.kinds("/v1/events?cursor=0", "pending.resolved"))

	v.visitSandbox(agent + "/sandbox")
	v.post(agent+"/stop", "")
	v.call(http.MethodDelete, agent, "")
	v.Get(agent).Fails(fault.NotFound)
}

func (v tour) visitSandbox(at string) {
	v.post(at+"/file", `{"path": "f", "content": "aGk="}`)
	saved := v.post(at+"/checkpoints", `{"comment": "one"}`).String("id")
	assert.Equal(v.t, saved, v.get(at+"/checkpoints").String("items.0.id"))
	assert.Equal(v.t, "0", v.post(at+"/commands", `{"args": ["rm", "f"]}`).JSON("exitCode"))
	assert.Empty(v.t, v.get(at+"/files").Items("items"))
	v.post(at+"/checkpoints/"+saved+"/restore", "")
	v.call(http.MethodDelete, at+"/checkpoints/"+saved, "")
	assert.Equal(v.t, "aGk=", v.get(at+"/file?path=f").String("content"))
	v.note(http.MethodGet, at+"/changes")
	assert.Equal(v.t, "true", v.Feed(at+"/changes").Next().JSON("ready"))
}

func (v tour) visitAsks() {
	const input, edit = `{"z":9007199254740993,"a":1.10}`, `{"z":9007199254740995,"a":null}`
	ask := v.post("/v1/asks", `{"agent": "billing", "prompt": "Pay?", "action": {"tool": "pay", "input": `+input+`}, "schema": {"type": "object"}}`)
	assert.Equal(v.t, input, ask.JSON("action.input"))
	id := ask.String("id")
	assert.Equal(v.t, edit, v.post("/v1/pending/"+id+"/decision", `{"kind": "approve", "input": `+edit+`}`).JSON("resolution.input"))

	late := v.Post("/v1/pending/"+id+"/decision", `{"kind": "reject"}`)
	late.Fails(fault.AlreadyResolved)
	assert.Equal(v.t, "approve", late.String("resolution.decision"))

	assert.Equal(v.t, edit, v.post("/v1/asks/"+id+"/claim", "").JSON("input"))
	v.Post("/v1/asks/"+id+"/claim", "").Fails(fault.AlreadyResolved)
	v.post("/v1/asks/"+id+"/result", `{"result": false}`)
	assert.Equal(v.t, "false", v.get("/v1/pending/"+id+"/trace").JSON("steps.0.result.result"))
	assert.Equal(v.t, "withdrawn", v.post("/v1/asks/"+v.Ask("Still?")+"/withdraw", "").String("resolution.reason"))
}

func (v tour) visitTokens() {
	made := v.post("/v1/tokens", `{"name": "ana", "scopes": ["read"], "groups": ["ops"], "ttl": "24h"}`)
	ana := tour{v.of.As(made.String("secret")), v.t, v.seen}
	assert.Equal(v.t, "ana", ana.get("/v1/identity").String("name"))
	assert.NotContains(v.t, string(v.get("/v1/tokens").Body), made.String("secret"))
	ana.Post("/v1/tokens", `{"name": "ana", "scopes": ["admin"]}`).Fails(fault.Forbidden)

	events := ana.Feed("/v1/events", "Accept: text/event-stream")
	assert.NotEmpty(v.t, v.post("/v1/tokens/"+made.String("token.id")+"/revoke", "").String("revokedAt"))
	assert.Equal(v.t, fault.Unauthorized, events.End())
}

func TestSessionIDsWorkInEveryPath(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Apply(questionPlan)
	for _, id := range []string{"repo/issue#12", "slack:C1:1.0", "a%b", "a%2Fb", "..", "why? a+b"} {
		session := "/v1/agents/asking/sessions/" + url.PathEscape(id)
		parked := r.Post(session+"/turns?wait=1m", `{"text": "go", "turnId": "t"}`).OK()
		listed := r.Get("/v1/pending?session=" + url.QueryEscape(id)).OK().Items("items")
		require.Len(t, listed, 1, id)
		assert.Equal(t, parked.String("pendingIds.0"), listed[0].String("id"))
		assert.Equal(t, id, r.Get(session+"/turns/t/trace").OK().String("session"))
		assert.Equal(t, id, r.Post(session+"/reset", "").OK().String("session"))
	}
}

func TestServerSentEventsResumeWithNoGap(t *testing.T) {
	t.Parallel()
	const sse = "Accept: text/event-stream"
	r := start(t)
	r.Ask("before")
	opened := r.Feed("/v1/events", sse)
	first, second := r.Ask("first"), r.Ask("second")
	event := opened.Next()
	assert.Equal(t, first, event.String("pending.id"))
	assert.Equal(t, event.String("cursor"), opened.LastID)

	assert.Equal(t, second, r.Feed("/v1/events?cursor=0", sse, "Last-Event-ID: "+opened.LastID).Next().String("pending.id"))
	assert.Equal(t, first, r.Feed("/v1/events?cursor="+opened.Header.Get("Reins-Cursor")).Next().String("pending.id"))
}

func TestAnIdempotencyKeyPassesThrough(t *testing.T) {
	t.Parallel()
	const key, ask = "Idempotency-Key: k", `{"agent": "a", "prompt": "May I?"}`
	r := start(t)
	assert.Equal(t, r.Post("/v1/asks", ask, key).OK().String("id"), r.Post("/v1/asks", ask, key).OK().String("id"))
	assert.Contains(t, r.Post("/v1/asks", `{"agent": "a", "prompt": "Or this?"}`, key).Fails(fault.Invalid), "Idempotency-Key")
	assert.Len(t, r.Get("/v1/pending").OK().Items("items"), 1)
}

// The manual's bash blocks are run, and its comments are their output.
func TestTheWalkThroughInTheManual(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"bash", "curl", "jq"} {
		testenv.Program(t, name, "apt-get install "+name)
	}
	manual, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "api.md"))
	require.NoError(t, err)
	var script string
	for _, block := range regexp.MustCompile("(?s)```bash\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		script += block[1]
	}
	var want []string
	for _, comment := range regexp.MustCompile(`(?m)^# (.*)$`).FindAllStringSubmatch(script, -1) {
		want = append(want, comment[1])
	}

	r := start(t)
	command := exec.CommandContext(r.Context(), "bash", "-euo", "pipefail", "-c", script)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + r.Home, "URL=http://" + r.httpAddr, "ADMIN=" + r.Token}
	assert.Equal(t, want, strings.Split(run(t, command).OK(), "\n"))
}
