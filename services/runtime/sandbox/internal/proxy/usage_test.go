package proxy

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// ledger is a turn's meter.
type ledger struct {
	mu      sync.Mutex
	refusal error
	used    []harness.Usage
}

func (l *ledger) BeforeModel(context.Context, string) error { return l.refusal }

func (l *ledger) AfterModel(_ context.Context, usage harness.Usage) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used = append(l.used, usage)
	return nil
}

func (l *ledger) all() []harness.Usage {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.used
}

func metered(t *testing.T, provider string, handler http.HandlerFunc) (string, sandbox.ModelKeys) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	p, _ := start(t, nil, &sandbox.Model{Provider: provider, BaseURL: server.URL, Key: realKey})
	return p.Model()
}

func post(t *testing.T, url, header, key, body string) *http.Response {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	require.NoError(t, err)
	request.Header.Set(header, key)
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	require.NoError(t, err)
	return response
}

func TestUsageIsReadInEveryProvidersForm(t *testing.T) {
	const (
		responses = `{"input_tokens":100,"input_tokens_details":{"cached_tokens":60},"output_tokens":7}`
		chat      = `{"usage":{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":60},"completion_tokens":7}}`
		claude    = `"input_tokens":15,"cache_read_input_tokens":60,"cache_creation_input_tokens":25`
		gemini    = `{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60,"candidatesTokenCount":4,"thoughtsTokenCount":3}}`
		early     = `{"usageMetadata":{"promptTokenCount":100,"candidatesTokenCount":1}}`
	)
	events := func(all ...string) string { return "data: " + strings.Join(all, "\r\n\r\ndata: ") + "\r\n\r\n" }
	for _, c := range []struct{ provider, path, reply string }{
		{"openai", "/responses", `{"usage":` + responses + `}`},
		{"openai", "/responses", events(`{"type":"response.created","response":{"usage":null}}`, `{"type":"response.completed","response":{"usage":`+responses+`}}`)},
		{"openai-chat", "/chat/completions", chat},
		{"openai-chat", "/chat/completions", events(`{"usage":null}`, chat, "[DONE]")},
		{"anthropic", "/v1/messages", `{"type":"message","usage":{` + claude + `,"output_tokens":7}}`},
		{"anthropic", "/v1/messages", `{"content":[{"input":{"a":1,"a":2}}],"usage":{` + claude + `,"output_tokens":7}}`},
		{"anthropic", "/v1/messages", events(`{"type":"message_start","message":{"usage":{`+claude+`,"output_tokens":1}}}`,
			`{"type":"message_delta","usage":{"output_tokens":7}}`, `{"type":"message_stop"}`)},
		{"gemini", "/v1beta/models/m:generateContent", gemini},
		{"gemini", "/v1beta/models/m:streamGenerateContent", "[" + early + "," + gemini + "]"},
		{"gemini", "/v1beta/models/m:streamGenerateContent", `[{"text":"\ud83d"},` + gemini + "]"},
		{"gemini", "/v1beta/models/m:streamGenerateContent?alt=sse", events(early, gemini)},
	} {
		header, prefix, want := "Authorization", "Bearer ", harness.Usage{Model: "m", InputTokens: 100, CacheReadTokens: 60, OutputTokens: 7}
		switch c.provider {
		case "anthropic":
			header, prefix, want.CacheWriteTokens = "X-Api-Key", "", 25
		case "gemini":
			header, prefix = "X-Goog-Api-Key", ""
		}
		for _, packed := range []bool{false, true} {
			base, keys := metered(t, c.provider, func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				assert.Equal(t, prefix+realKey, r.Header.Get(header))
				assert.Equal(t, c.provider == "openai-chat", strings.Contains(string(body), `"include_usage":true`))
				assert.Contains(t, string(body), "9007199254740993")
				if strings.HasPrefix(c.reply, "data:") {
					w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
				}
				var out io.Writer = w
				if packed {
					w.Header().Set("Content-Encoding", "gzip")
					packer := gzip.NewWriter(w)
					defer packer.Close()
					out = packer
				}
				fmt.Fprint(out, c.reply)
			})
			turn := &ledger{}
			key, _ := keys.Issue(turn)
			response := post(t, base+c.path, header, prefix+key, `{"model":"m","stream":true,"seed":9007199254740993}`)
			reply, err := io.ReadAll(response.Body)
			require.NoError(t, errors.Join(err, response.Body.Close()))
			require.Equal(t, c.reply, string(reply))
			require.Equal(t, []harness.Usage{want}, turn.all(), c.reply)
		}
	}
}

func TestAKeyServesOneTurnWithinItsBudget(t *testing.T) {
	reached := make(chan struct{}, 10)
	base, keys := metered(t, "openai", func(w http.ResponseWriter, r *http.Request) {
		reached <- struct{}{}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {}\n\n")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	status := func(key, body string) int {
		response := post(t, base+"/responses", "Authorization", "Bearer "+key, body)
		defer response.Body.Close()
		return response.StatusCode
	}
	running, spent := &ledger{}, &ledger{refusal: errors.New("over")}
	key, revoke := keys.Issue(running)
	spentKey, _ := keys.Issue(spent)
	require.Equal(t, http.StatusPaymentRequired, status(spentKey, `{}`))
	require.Equal(t, http.StatusBadRequest, status(key, `{"model":"cheap","model":"dear"}`))
	require.Equal(t, http.StatusBadRequest, status(key, `{"model":"cheap","Model":"dear"}`))
	require.Equal(t, http.StatusBadRequest, status(key, `{"background":true}`))
	require.Equal(t, http.StatusBadRequest, status(key, `{"Background":true}`))
	require.Empty(t, reached)

	response := post(t, base+"/responses", "Authorization", "Bearer "+key, `{"model":"m","input":"`+strings.Repeat("x", 376)+`"}`)
	defer response.Body.Close()
	_, err := bufio.NewReader(response.Body).ReadString('\n')
	require.NoError(t, err)
	revoke()
	require.Equal(t, []harness.Usage{{Model: "m", InputTokens: 100, OutputTokens: 1}}, running.all(), "a reply that is cut off is estimated")
	require.Empty(t, spent.all())
	require.Equal(t, http.StatusUnauthorized, status(key, `{}`))
}
