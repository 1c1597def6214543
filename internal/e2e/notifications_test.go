package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv/slacktest"
)

func signed(key, text string) []byte {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

func nextOf[T any](t *testing.T, from <-chan T) T {
	t.Helper()
	select {
	case item := <-from:
		return item
	case <-time.After(patience):
		require.FailNow(t, "nothing arrived")
		panic("unreachable")
	}
}

func TestWebhooksArriveSignedAndInOrderAfterAnOutage(t *testing.T) {
	t.Parallel()
	type delivery struct {
		ID, Type, PendingID string
		Data                json.RawMessage
		DataOmitted         bool
	}
	keys := []string{strings.Repeat("n", 32), strings.Repeat("o", 24)}
	var up atomic.Bool
	refused, taken, resolved := make(chan delivery, 1000), make(chan delivery, 100), make(chan delivery, 100)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // The sender was killed.
		}
		got, stamp := delivery{ID: r.Header.Get("Webhook-Id")}, r.Header.Get("Webhook-Timestamp")
		seconds, _ := strconv.ParseInt(stamp, 10, 64)
		assert.WithinDuration(t, time.Now(), time.Unix(seconds, 0), 5*time.Minute)
		assert.Regexp(t, `^\w+$`, got.ID)
		assert.Equal(t, "POST application/json", r.Method+" "+r.Header.Get("Content-Type"))
		for _, key := range keys {
			assert.Contains(t, strings.Split(r.Header.Get("Webhook-Signature"), " "), "v1,"+base64.StdEncoding.EncodeToString(signed(key, got.ID+"."+stamp+"."+string(body))))
		}
		assert.NoError(t, json.Unmarshal(body, &got))
		switch {
		case r.URL.Path == "/resolved":
			resolved <- got
		case r.URL.Path != "/all":
			t.Error("a redirect was followed")
		case up.Load():
			taken <- got
		default:
			refused <- got
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		}
	}))
	t.Cleanup(receiver.Close)
	r := startConfigured(t, fmt.Sprintf(`
inboxes:
  default:
    webhooks:
      all: {url: "%s/all", secretEnv: REINS_HOOK, agents: [asker]}
      resolved: {url: "%[1]s/resolved", secretEnv: REINS_HOOK, events: [pending.resolved]}`, receiver.URL),
		"REINS_HOOK=whsec_"+base64.StdEncoding.EncodeToString([]byte(keys[0]))+" whsec_"+base64.StdEncoding.EncodeToString([]byte(keys[1])))

	stranger := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "root", Tenant: "acme", Scopes: []string{"admin"}})
	stranger.Approve(stranger.Ask("Another tenant's"))
	r.Post("/v1/asks", `{"agent": "other", "prompt": "Another agent's"}`).OK()
	small := r.Post("/v1/asks", `{"agent": "asker", "prompt": "?", "action": {"tool": "t", "input": [9007199254740993, 1.10]}}`).OK().String("id")
	r.Approve(small)
	large := r.Ask(strings.Repeat("x", 30_000))
	first := nextOf(t, refused)
	assert.Equal(t, first, nextOf(t, refused))
	assert.Equal(t, small, nextOf(t, resolved).PendingID, "one route holds up no other")

	r.Kill()
	up.Store(true)
	r.Restart()
	assert.Equal(t, first, nextOf(t, taken))
	assert.Contains(t, string(first.Data), `[9007199254740993,1.10]`)
	second, third := nextOf(t, taken), nextOf(t, taken)
	assert.Equal(t, []string{"pending.created", small, "pending.resolved", small}, []string{first.Type, first.PendingID, second.Type, second.PendingID})
	assert.Equal(t, delivery{ID: third.ID, Type: "pending.created", PendingID: large, DataOmitted: true}, third)
	assert.Len(t, map[string]bool{first.ID: true, second.ID: true, third.ID: true}, 3)

	require.NoError(t, r.Stop())
	r.Restart()
	last := r.Ask("After a restart")
	got := nextOf(t, taken)
	if got.ID == third.ID { // The stop may have come before its answer.
		got = nextOf(t, taken)
	}
	assert.Equal(t, last, got.PendingID)
}

func TestDecidingInSlack(t *testing.T) {
	t.Parallel()
	slack := slacktest.New(t)
	r := startConfigured(t, fmt.Sprintf(`
inboxes:
  default:
    slack:
      {team: T1, channel: %s, apiUrl: %q, botTokenEnv: REINS_BOT, signingSecretEnv: REINS_SIGNING,
       users: {U1: {name: ann, groups: [ops]}, U2: {name: bo, groups: [ops]}, U3: {name: cy}}}`, slacktest.Channel, slack.URL),
		"REINS_BOT="+slacktest.Token, "REINS_SIGNING=signing-secret")
	send := func(tenant, key string, age time.Duration, team, user, button, id string) int {
		body := url.Values{"payload": {fmt.Sprintf(`{"type": "block_actions", "team": {"id": %q}, "user": {"id": %q}, "channel": {"id": %q},
"actions": [{"type": "button", "block_id": "x1", "action_id": %q, "value": %q, "action_ts": "1.2"}]}`, team, user, slacktest.Channel, button, id)}}.Encode()
		stamp := fmt.Sprint(time.Now().Add(-age).Unix())
		request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://"+r.httpAddr+"/hooks/slack/"+tenant, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{
			"Content-Type": {"application/x-www-form-urlencoded"}, "X-Slack-Request-Timestamp": {stamp},
			"X-Slack-Signature": {fmt.Sprintf("v0=%x", signed(key, "v0:"+stamp+":"+body))},
		}
		response, err := r.web.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}
	click := func(user, button, id string) {
		require.Equal(t, http.StatusOK, send("default", "signing-secret", 0, "T1", user, button, id))
	}
	// until passes over updates, which are sent for each event and may repeat.
	until := func(method, text string) slacktest.Call {
		for {
			call := nextOf(t, slack.Calls)
			if call.Method == method && strings.Contains(call.Shown, text) {
				return call
			}
			require.Equal(t, "chat.update", call.Method, "%+v", call)
		}
	}

	const words = "<!channel> *now* <https://example.com|docs> &amp;"
	slack.LimitNext()
	id := r.Post("/v1/asks", `{"agent": "<@U1>", "prompt": `+quote(words+"\u202e")+`, "action": {"tool": "t", "input": {"n": 1.10}}, "answerers": {"policy": "ops"}, "quorum": 2}`).OK().String("id")
	posted := until("chat.postMessage", words)
	assert.Contains(t, posted.Shown, `"n": 1.10`)
	assert.NotContains(t, posted.Shown, "\u202e")
	assert.Equal(t, map[string]string{"approve": id, "deny": id}, posted.Buttons)

	assert.Equal(t, []int{401, 401, 401, 403}, []int{
		send("default", "wrong", 0, "T1", "U1", "approve", id), send("default", "signing-secret", 6*time.Minute, "T1", "U1", "approve", id),
		send("acme", "signing-secret", 0, "T1", "U1", "approve", id), send("default", "signing-secret", 0, "T2", "U1", "approve", id),
	})
	click("U9", "approve", id)
	assert.Equal(t, "U9", until("chat.postEphemeral", "does not know").User)
	click("U3", "deny", id)
	until("chat.postEphemeral", `only a member of the group "ops"`)
	click("U1", "approve", id)
	click("U1", "approve", id)
	assert.Len(t, until("chat.update", "1 of 2: ann").Buttons, 2)
	r.Kill()
	r.Restart()
	r.Member("dee", "ops").Approve(id)
	done := until("chat.update", "approved by dee")
	assert.Equal(t, posted.TS, done.TS)
	assert.Empty(t, done.Buttons)
	click("U2", "deny", id)
	until("chat.postEphemeral", "already approved by dee")

	long := r.Post("/v1/asks", `{"agent": "a", "prompt": "?", "action": {"tool": "t", "input": "`+strings.Repeat("é", 4000)+`"}}`).OK().String("id")
	assert.Equal(t, map[string]string{"deny": long}, until("chat.postMessage", "more bytes are not shown").Buttons)
	click("U1", "approve", long)
	until("chat.postEphemeral", "too long")
	var refused []string
	for _, entry := range r.audited("kind=decision.refused") {
		refused = append(refused, entry.String("actor"))
	}
	assert.Equal(t, []string{"slack:U9", "cy", "bo", "ann"}, refused)
	click("U1", "deny", long)
	until("chat.update", "denied by ann")

	r.Apply(`{name: quick, harness: {kind: external}, approvals: {escalate: {after: 1ms, to: {policy: leads}}}}`)
	question := r.Post("/v1/asks", `{"agent": "quick", "prompt": "How many?", "schema": {"type": "integer"}}`).OK().String("id")
	posted = until("chat.postMessage", "needs an answer")
	assert.Equal(t, map[string]string{"deny": question}, posted.Buttons)
	assert.Equal(t, posted.TS, until("chat.postMessage", "leads").Thread)
}
