package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

func TestBadInputNamesItsFieldAndChangesNothing(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Apply(questionPlan)
	const session = "/v1/agents/asking/sessions/s"
	r.Post(session+"/turns?wait=1m", `{"text": "go", "turnId": "t"}`).OK()
	id := r.Post("/v1/asks", `{"agent": "a", "prompt": "Pay?", "action": {"tool": "pay", "input": {"cents": 1}},
		"schema": {"type": "object", "properties": {"cents": {"type": "integer"}}}}`).OK().String("id")
	claimed := r.Ask("Go?")
	r.Approve(claimed)
	r.Post("/v1/asks/"+claimed+"/claim", "").OK()

	state := func() (bodies []string) {
		for _, path := range []string{"/v1/pending?status=all", "/v1/agents", "/v1/agents/asking/sessions", session + "/turns", "/v1/tokens", "/v1/audit/entries"} {
			bodies = append(bodies, r.Get(path).OK().JSON("items"))
		}
		return bodies
	}
	before := state()

	decide, turns := "POST /v1/pending/"+id+"/decision", "POST "+session+"/turns"
	ask := func(fields string) string { return `{"agent": "a", "prompt": "p", ` + fields + `}` }
	origin := func(fields string) string {
		return `{"text": "x", "origin": {"source": "s", "kind": "k", "channelId": "c", ` + fields + `}}`
	}
	over := func(limit int) string { return quote(strings.Repeat("x", limit+1)) }
	type bad struct{ line, body, field string }

	for code, cases := range map[fault.Code][]bad{fault.Invalid: {
		{decide, ``, "kind"},
		{decide, `approve`, "body"},
		{decide, `[]`, "body"},
		{decide, `{"kind": "approve"} {"kind": "reject"}`, "body"},
		{decide, `{"kind": "Approve"}`, "kind"},
		{decide, `{"kind": "reject", "kind": "approve"}`, "kind"},
		{decide, `{"kind": "approve", "imput": {"cents": 2}}`, "imput"},
		{decide, `{"kind": "approve", "input": {"cents": "2"}}`, "input"},
		{decide, `{"kind": "approve", "input": null}`, "input"},
		{decide, `{"kind": "approve", "input": {"cents": 1, "cents": 2}}`, "input.cents"},
		{decide, `{"kind": "approve", "input": {"deep": ` + strings.Repeat("[", 300) + strings.Repeat("]", 300) + `}}`, "input"},
		{decide, `{"kind": "approve", "input": {"cents": 2}, "forSession": true}`, "forSession"},
		{decide, `{"kind": "reject", "input": {}}`, "input"},
		{decide, `{"kind": "reject", "note": 7}`, "note"},
		{decide, "{\"kind\": \"reject\", \"note\": \"\xff\"}", "note"},

		{"POST /v1/asks", `{"prompt": "p"}`, "agent"},
		{"POST /v1/asks", `{"agent": "a\u0000", "prompt": "p"}`, "agent"},
		{"POST /v1/asks", `{"agent": "a", "prompt": " "}`, "prompt"},
		{"POST /v1/asks", ask(`"session": ` + over(limits.Name)), "session"},
		{"POST /v1/asks", ask(`"action": {"input": 1}`), "action.tool"},
		{"POST /v1/asks", ask(`"action": {"tool": "t"}`), "action.input"},
		{"POST /v1/asks", ask(`"schema": {"type": "objet"}`), "schema"},
		{"POST /v1/asks", ask(`"schema": {"$ref": "other.json"}`), "schema"},
		{"POST /v1/asks", ask(`"answerers": {"user": "u", "policy": "p"}`), "answerers"},
		{"POST /v1/asks", ask(`"origin": {"source": "s", "kind": "k"}`), "origin.channelId"},
		{"POST /v1/asks", ask(`"quorum": "2"`), "quorum"},
		{"POST /v1/asks/" + claimed + "/result", `{"output": 1}`, "output"},

		{turns, `{}`, "text"},
		{turns, `{"text": ["x"]}`, "text"},
		{turns, `{"text": "x", "session": "other"}`, "session"},
		{turns, `{"text": "x", "turnId": "a\nb"}`, "turnId"},
		{turns, origin(`"principal": {"id": "admin"}`), "origin.principal"},
		{turns, origin(`"raw": {}`), "origin.raw"},
		{turns, origin(`"user": {"name": "n"}`), "origin.user.id"},
		{turns + "?wait=1h", `{"text": "x"}`, "wait"},
		{"POST /v1/agents/asking/sessions/a%00b/turns", `{"text": "x"}`, "session"},
		{"POST /v1/agents/asking/sessions//turns", `{"text": "x"}`, "session"},
		{turns + "/t/steer", `{"text": ""}`, "text"},
		{turns + "/t/cancel", `{"reason": "x"}`, "reason"},

		{"PUT /v1/agents/asking", ``, "plan"},
		{"PUT /v1/agents/asking", `{"name": "asking"`, "plan"},
		{"PUT /v1/agents/asking", `{"name": "asking"}`, "harness.kind"},
		{"PUT /v1/agents/asking", `{"name": "asking", "harness": {"kind": "external"}, "tool": {}}`, "tool"},
		{"PUT /v1/agents/other", questionPlan, "name"},

		{"POST /v1/tokens", `{"scopes": ["read"]}`, "name"},
		{"POST /v1/tokens", `{"name": "n"}`, "scopes"},
		{"POST /v1/tokens", `{"name": "n", "scopes": ["root"]}`, "scopes"},
		{"POST /v1/tokens", `{"name": "n", "scopes": ["read"], "agent": "a"}`, "agent"},
		{"POST /v1/tokens", `{"name": "n", "scopes": ["read"], "ttl": "-1h"}`, "ttl"},
		{"POST /v1/tokens", `{"name": "n", "scopes": ["read"], "ttl": 60}`, "ttl"},

		{"GET /v1/pending?status=open", "", "status"},
		{"GET /v1/pending?staus=all", "", "staus"},
		{"GET /v1/pending?limit=501", "", "limit"},
		{"GET /v1/pending?limit=ten", "", "limit"},
		{"GET /v1/pending?cursor=nonsense", "", "cursor"},
		{"GET /v1/pending?agent=%00", "", "agent"},
		{"GET /v1/pending/" + id + "?wait=-1s", "", "wait"},
		{"GET /v1/pending/%00", "", "id"},
		{"GET /v1/events?cursor=nonsense", "", "cursor"},
		{"GET /v1/agents?cursor=%00", "", "cursor"},
		{"GET /v1/agents/%00", "", "agent"},
		{"GET /v1/agents/asking/events?kinds=turn,tunr", "", "kinds"},
		{"GET /v1/agents/asking/events?cursor=nonsense", "", "cursor"},
		{"GET " + session + "/turns?cursor=nonsense", "", "cursor"},
		{"GET " + session + "/turns/%00", "", "turnId"},
		{"GET /v1/audit/entries?kind=nonsense", "", "kind"},
		{"GET /v1/audit/entries?since=yesterday", "", "since"},
	}, fault.TooLarge: {
		{decide, `{"kind": "reject", "note": ` + over(limits.Note) + `}`, "note"},
		{decide, `{"kind": "approve", "input": ` + over(limits.Input) + `}`, "input"},
		{"POST /v1/asks", `{"agent": "a", "prompt": ` + over(limits.Prompt) + `}`, "prompt"},
		{"POST /v1/asks", ask(`"schema": {"title": ` + over(limits.Schema) + `}`), "schema"},
		{"POST /v1/asks", `{"agent": "a", "prompt": ` + over(limits.Request) + `}`, "body"},
		{turns, `{"text": ` + over(limits.Text) + `}`, "text"},
	}} {
		for _, c := range cases {
			method, path, _ := strings.Cut(c.line, " ")
			got := r.Do(method, path, c.body)
			if assert.Equal(t, code.HTTPStatus(), got.Status, "%s %.100s: %v %.300s", c.line, c.body, got.Err, got.Body) {
				assert.Regexp(t, `^(line \d+: )?\Q`+c.field+`\E(\[\d+\])?: `, got.Fails(code), "%s %.100s", c.line, c.body)
			}
		}
	}
	assert.Equal(t, before, state())
}

func TestTheGatewaysOwnErrorsKeepTheContract(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.Get("/v1/nothing").Fails(fault.NotFound)
	r.Get("/nothing").Fails(fault.NotFound)
	assert.Equal(t, http.StatusMethodNotAllowed, r.Do(http.MethodDelete, "/v1/pending", "").Status)
	for _, stranger := range []*caller{r.As(""), r.As("made-up")} {
		stranger.Get("/v1/pending").Fails(fault.Unauthorized)
		stranger.Get("/v1/events").Fails(fault.Unauthorized)
		stranger.Get("/v1/nothing").Fails(fault.Unauthorized)
		stranger.Post("/v1/asks", "{").Fails(fault.Unauthorized)
	}
}
