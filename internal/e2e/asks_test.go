package e2e

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
)

const refundAsk = `{"agent":"billing","session":"s","prompt":"Refund?","action":{"tool":"refund","input":{"cents":9007199254740993,"rate":1.10}}}`

func TestAnAskIsClaimedOnceAndOnlyAfterApproval(t *testing.T) {
	t.Parallel()
	r := start(t)
	program, stranger := r.NewToken("program", "ask"), r.NewToken("stranger", "ask")
	id := program.Post("/v1/asks", refundAsk).OK().String("id")
	ask := "/v1/asks/" + id
	program.Post(ask+"/claim", "").Fails(fault.Invalid)
	program.Post(ask+"/result", `{"result":1}`).Fails(fault.Invalid)
	program.decide(id, `{"kind":"approve"}`).Fails(fault.Forbidden)

	const edit = `{"rate":1.10,"cents":9007199254740995,"memo":"\u0000"}`
	r.decide(id, `{"kind":"approve","input":`+edit+`}`).OK()
	stranger.Post(ask+"/claim", "").Fails(fault.NotFound)
	r.Post(ask+"/claim", "").Fails(fault.Forbidden)
	var claims atomic.Int32
	var racers sync.WaitGroup
	for range 20 {
		racers.Go(func() {
			if claim := program.Post(ask+"/claim", ""); claim.Status == http.StatusOK && claim.JSON("input") == edit {
				claims.Add(1)
			}
		})
	}
	racers.Wait()
	require.EqualValues(t, 1, claims.Load())
	r.Kill()
	r.Restart()
	program.Post(ask+"/claim", "").Fails(fault.AlreadyResolved)
	program.Post(ask+"/withdraw", "").Fails(fault.AlreadyResolved)

	program.Post(ask+"/result", `{"result":{"refunded":true}}`).OK()
	program.Post(ask+"/result", `{"error":"again"}`).Fails(fault.AlreadyResolved)
	step := r.Get("/v1/pending/" + id + "/trace").OK().Items("steps")[0]
	require.Equal(t, `{"cents":9007199254740993,"rate":1.10}`, step.JSON("input"))
	require.Equal(t, `{"refunded":true}`, step.JSON("result.result"))
	require.Equal(t, "external", r.audited("kind=execution.finished")[0].String("executor"))
}

func TestARejectedOrWithdrawnAskCannotBeClaimed(t *testing.T) {
	t.Parallel()
	r := start(t)
	program := r.NewToken("program", "ask")
	rejected, withdrawn := program.Post("/v1/asks", refundAsk).OK().String("id"), program.Post("/v1/asks", refundAsk).OK().String("id")
	r.decide(rejected, `{"kind":"reject"}`).OK()
	require.Equal(t, "withdrawn", program.Post("/v1/asks/"+withdrawn+"/withdraw", "").OK().String("resolution.reason"))
	for _, id := range []string{rejected, withdrawn} {
		r.decide(id, `{"kind":"approve"}`).Fails(fault.AlreadyResolved)
		program.Post("/v1/asks/"+id+"/claim", "").Fails(fault.AlreadyResolved)
		require.Equal(t, "error", r.Get("/v1/pending/"+id+"/trace").OK().String("steps.0.status"))
	}
}

func TestAnAskApprovedForTheSessionCoversOnlyItsAsker(t *testing.T) {
	t.Parallel()
	r := start(t)
	program := r.NewToken("program", "ask")
	r.decide(program.Post("/v1/asks", refundAsk).OK().String("id"), `{"kind":"approve","forSession":true}`).OK()
	again := program.Post("/v1/asks", refundAsk).OK()
	require.Equal(t, "approve", again.String("resolution.decision"))
	program.Post("/v1/asks/"+again.String("id")+"/claim", "").OK()
	require.Equal(t, "pending", r.NewToken("other", "ask").Post("/v1/asks", refundAsk).OK().String("status"))
}

func TestARetryWithTheSameKeyGetsTheFirstAnswer(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("one", logs("a"))
	program := r.NewToken("program", "ask")
	type call struct {
		by         *caller
		path, body string
		first      []byte
	}
	var calls []call
	once := func(by *caller, path, body string) reply {
		first := by.Post(path, body, "Idempotency-Key: "+path).OK()
		calls = append(calls, call{by, path, body, first.Body})
		return first
	}
	id := once(program, "/v1/asks", refundAsk).String("id")
	once(r.caller, "/v1/pending/"+id+"/decision", `{"kind":"approve"}`)
	once(program, "/v1/asks/"+id+"/claim", "")
	once(r.caller, "/v1/agents/one/sessions/s/turns", `{"text":"go"}`)
	once(r.caller, "/v1/agents/one/sessions/s/reset", "")
	once(r.caller, "/v1/agents/one/stop", "")
	secret := once(r.caller, "/v1/tokens", `{"name":"made","scopes":["read"]}`).String("secret")
	later := r.Submit("one", "s", "after the reset and the stop")
	parked := later.Parked()

	r.Kill()
	r.Restart()
	for _, call := range calls {
		require.Equal(t, string(call.first), string(call.by.Post(call.path, call.body, "Idempotency-Key: "+call.path).OK().Body), call.path)
	}
	require.Equal(t, []string{parked}, r.As(secret).pendingIDs())
	require.Contains(t, program.Post("/v1/asks", `{"agent":"billing","prompt":"Other?"}`, "Idempotency-Key: /v1/asks").Fails(fault.Invalid), "Idempotency-Key")
	require.NotEqual(t, id, r.Post("/v1/asks", refundAsk, "Idempotency-Key: /v1/asks").OK().String("id"), "a key belongs to its principal")
}
