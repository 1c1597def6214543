package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
)

func TestOnlyItsAnswerersDecideAnAction(t *testing.T) {
	r := start(t)
	member := func(name string, groups ...string) *caller {
		return r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: name, Scopes: []string{"decide"}, Groups: groups})
	}
	bot, ana, bo, cy := r.NewToken("bot", "ask", "decide"), member("ana", "ops"), member("bo", "ops"), member("cy")
	r.Apply(`{"name": "guarded", "harness": {"kind": "external"}, "approvals": {"answerers": {"policy": "ops"}}}`)
	for _, c := range []struct {
		asker   *caller
		ask     string
		refused []*caller
		decider *caller
	}{
		{bot, `"agent": "free"`, []*caller{bot, r.NewToken("reader", "read")}, cy},
		{r.caller, `"agent": "free"`, nil, r.caller},
		{bot, `"agent": "free", "answerers": {"user": "ana"}`, []*caller{r.caller, bo}, ana},
		{bot, `"agent": "free", "answerers": {"policy": "ops"}`, []*caller{r.caller, cy}, bo},
		{bot, `"agent": "guarded"`, []*caller{r.caller, cy}, bo},
		{bot, `"agent": "guarded", "answerers": {"user": "ana"}`, []*caller{bo, member("ana")}, ana},
	} {
		id := c.asker.Post("/v1/asks", `{"prompt": "May I?", `+c.ask+`}`).OK().String("id")
		for _, refused := range c.refused {
			refused.Post("/v1/pending/"+id+"/decision", `{"kind": "approve"}`).Fails(fault.Forbidden)
			refused.Post("/v1/pending/"+id+"/decision", `{"kind": "reject"}`).Fails(fault.Forbidden)
		}
		assert.Equal(t, "pending", r.Get("/v1/pending/"+id).OK().String("status"), c.ask)
		c.decider.Approve(id)
	}
}

func TestAnAskTokenSeesOnlyItsOwnAsks(t *testing.T) {
	r := start(t)
	bot, rival := r.NewToken("bot", "ask"), r.NewToken("rival", "ask")
	id := bot.Ask("May I?")
	rival.Get("/v1/pending/" + id + "?wait=1m").Fails(fault.NotFound)
	bot.Get("/v1/pending").Fails(fault.Forbidden)
	waited := make(chan reply, 1)
	go func() { waited <- bot.Get("/v1/pending/" + id + "?wait=1m") }()
	r.Approve(id)
	assert.Equal(t, "approve", (<-waited).OK().String("resolution.decision"))
}

func TestAnAnswerMustMatchItsSchema(t *testing.T) {
	r := start(t)
	path := "/v1/pending/" + r.Post("/v1/asks", `{"agent": "a", "prompt": "How many?", "schema": {"type": "integer", "maximum": 9007199254740993}}`).OK().String("id")
	for body, field := range map[string]string{
		`{"kind": "approve"}`: "input", `{"kind": "approve", "input": 9007199254740994}`: "input", `{"kind": "approve", "input": null}`: "input",
		`{"kind": "approve", "input": 1, "forSession": true}`: "forSession",
	} {
		assert.Contains(t, r.Post(path+"/decision", body).Fails(fault.Invalid), field+":")
	}
	assert.Equal(t, "9007199254740993", r.Post(path+"/decision", `{"kind": "approve", "input": 9007199254740993}`).OK().JSON("resolution.input"))
}

func TestOfRacingDecidersOneWinsAndOnlyItsRetrySucceeds(t *testing.T) {
	r := start(t)
	deciders := make([]*caller, 50)
	for i := range deciders {
		deciders[i] = r.NewToken(fmt.Sprint("decider-", i), "decide")
	}
	id := r.Ask("May I?")
	decide := func(c *caller, key string) reply {
		return c.Post("/v1/pending/"+id+"/decision", `{"kind": "approve"}`, "Idempotency-Key: "+key)
	}
	replies := make([]reply, len(deciders))
	var racing sync.WaitGroup
	for i, decider := range deciders {
		racing.Go(func() { replies[i] = decide(decider, "k") })
	}
	racing.Wait()

	decided := r.Get("/v1/audit/entries?kind=request.decided&pendingId=" + id).OK().Items("items")
	require.Len(t, decided, 1)
	for i, first := range replies {
		assert.Equal(t, decided[0].String("actor"), first.String("resolution.by"))
		if decided[0].String("actor") == fmt.Sprint("decider-", i) {
			assert.Equal(t, http.StatusOK, first.Status)
			decide(deciders[i], "another").Fails(fault.AlreadyResolved)
		} else {
			first.Fails(fault.AlreadyResolved)
		}
		assert.Equal(t, string(first.Body), string(decide(deciders[i], "k").Body))
	}
}
