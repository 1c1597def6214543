package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/harness/native/provider"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func user(text string) fold.Message {
	return fold.Message{Role: fold.User, Blocks: []fold.Block{{Kind: fold.UserText, Text: text}}}
}

func request(messages ...fold.Message) native.Request {
	return native.Request{Model: "m", System: "Be brief.", Messages: append([]fold.Message{user("hi")}, messages...)}
}

// streaming returns a model whose provider answers every request with the same events, and the last request.
func streaming(t *testing.T, name string, events ...string) (native.Model, *atomic.Value) {
	var heard atomic.Value
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard.Store(r.Header.Get("Authorization") + string(body))
		w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
		for _, event := range events {
			if rest, typed := strings.CutPrefix(event, `{"type":"`); typed {
				fmt.Fprintf(w, "event: %s\n", strings.Split(rest, `"`)[0])
			}
			fmt.Fprintf(w, "data: %s\n\n", event)
		}
	}))
	t.Cleanup(server.Close)
	model, _ := provider.New(plan.Model{Provider: name, BaseURL: server.URL}, "")
	return model, &heard
}

func TestProviderStateGoesBackUnchangedToItsOwnModelOnly(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "ambient")
	const reasoning = `{"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"sealed\u003d"}`
	for name, c := range map[string]struct{ events, returned []string }{
		plan.Anthropic: {[]string{
			`{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_read_input_tokens":70,"cache_creation_input_tokens":20,"output_tokens":1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"redacted_thinking","data":"sealed"}}`,
			`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"t1","name":"f","input":{}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":null,"output_tokens":5}}`,
			`{"type":"message_stop"}`,
		}, []string{`{"data":"sealed","type":"redacted_thinking"}`, `"input":{}`}},
		plan.OpenAI: {[]string{
			`{"type":"response.output_item.done","item":` + reasoning + `}`,
			`{"type":"response.output_item.done","item":{"type":"message","phase":"commentary","content":[{"text":"On it."}]}}`,
			`{"type":"response.completed","response":{"error":null,"usage":{"input_tokens":100,"output_tokens":5,` +
				`"input_tokens_details":{"cached_tokens":70,"cache_write_tokens":20}}}}`,
		}, []string{reasoning, `"phase":"commentary"`, `"store":false`}},
		plan.OpenAIChat: {[]string{
			`{"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f"},"extra_content":{"signature":"sealed"}}]}}]}`,
			`{"choices":[{"delta":{"tool_calls":[{"id":"b","function":{"name":"g","arguments":"{\"n\":1.10}"}}]},"finish_reason":"tool_calls"}]}`,
			`{"choices":[],"usage":{"prompt_tokens":100,"completion_tokens":5,"prompt_tokens_details":{"cached_tokens":70,"cache_write_tokens":20}}}`,
			`[DONE]`,
		}, []string{`"extra_content":{"signature":"sealed"}`, `{"arguments":"{}","name":"f"}`, `{"arguments":"{\"n\":1.10}","name":"g"}`}},
	} {
		model, heard := streaming(t, name, c.events...)
		reply, err := model.Reply(t.Context(), request())
		require.NoError(t, err)
		require.Equal(t, harness.Usage{Model: "m", InputTokens: 100, CacheReadTokens: 70, CacheWriteTokens: 20, OutputTokens: 5}, reply.Usage, name)

		next := request(fold.Message{Role: fold.Assistant, Blocks: reply.Blocks}, user("go on"))
		_, err = model.Reply(t.Context(), next)
		require.NoError(t, err)
		for _, state := range c.returned {
			require.Contains(t, heard.Load(), state)
		}
		next.Model = "other"
		_, err = model.Reply(t.Context(), next)
		require.NoError(t, err)
		require.NotRegexp(t, "sealed|Bearer", heard.Load())
	}
}

func TestAnErrorInMidStreamIsClassified(t *testing.T) {
	for _, c := range []struct {
		provider, event string
		want            error
	}{
		{plan.Anthropic, `{"type":"error","error":{"type":"overloaded_error","message":"Why."}}`, native.ErrInterrupted},
		{plan.OpenAI, `{"type":"error","code":"server_error","message":"Why."}`, native.ErrInterrupted},
		{plan.OpenAI, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"Why."}}}`, native.ErrTooLong},
		{plan.OpenAIChat, `{"error":{"code":500,"message":"Why."}}`, native.ErrInterrupted},
	} {
		model, _ := streaming(t, c.provider, c.event)
		_, err := model.Reply(t.Context(), request())
		require.ErrorIs(t, err, c.want, c.event)
		require.ErrorContains(t, err, ": Why.")
	}
}

func TestALastingErrorInMidStreamIsNotTriedAgain(t *testing.T) {
	for name, events := range map[string][]string{
		plan.Anthropic: {`{"type":"error","error":{"type":"billing_error","message":"Why."}}`},
		plan.OpenAI: {
			`{"type":"response.failed","response":{"error":{"code":"bio_policy","message":"Why."}}}`,
			`{"type":"response.failed","response":{"error":{"code":"misalignment_policy_violation","message":"Why."}}}`,
		},
	} {
		for _, event := range events {
			model, _ := streaming(t, name, event)
			_, err := model.Reply(t.Context(), request())
			require.ErrorContains(t, err, ": Why.")
			require.NotErrorIs(t, err, native.ErrInterrupted, event)
		}
	}
}

func TestEverySchemaThatMCPAllowsIsSentInAFormThatProvidersTake(t *testing.T) {
	const plain = `{"type":"object","properties":{"z":{"maximum":1.10},"a":{"default":{"type":"array"}}}}`
	asked := request()
	for i, schema := range []string{
		plain, `{}`, `{"type":"object"}`,
		`{"type":"object","properties":{"rows":{"type":"array","items":{"type":["array","null"]},"maxItems":9007199254740993}}}`,
		`{"type":"object","properties":{"id":{},"url":{}},"oneOf":[{"required":["id"]},{"required":["url"]}],"not":{"required":["x"]}}`,
		`{"anyOf":[{"$ref":"#/$defs/a"},{"properties":{"op":{"const":"b"}}}],"$defs":{"a":{"properties":{"op":{"const":"a"}}}}}`,
	} {
		asked.Tools = append(asked.Tools, native.ToolSpec{Name: fmt.Sprint("tool", i), Schema: []byte(schema)})
	}
	for _, name := range []string{plan.Anthropic, plan.OpenAI, plan.OpenAIChat} {
		server := modeltest.New(t, func(modeltest.Request) []modeltest.Item { return []modeltest.Item{modeltest.Say("Yes.")} })
		model, _ := provider.New(plan.Model{Provider: name, BaseURL: server.URL, MaxOutputTokens: 100}, server.Key)
		_, err := model.Reply(t.Context(), asked)
		require.NoError(t, err, name)
		for _, kept := range []string{plain, `"maxItems":9007199254740993`, `"op":{"anyOf":[{"const":"a"},{"const":"b"}]}`, `satisfy: {\"not\":`} {
			require.Contains(t, server.Requests()[0].Body, kept, name)
		}
	}
}

func TestARedirectDoesNotTakeTheKeyElsewhere(t *testing.T) {
	elsewhere := modeltest.New(t, func(modeltest.Request) []modeltest.Item { return nil })
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/messages", http.StatusTemporaryRedirect))
	defer server.Close()
	model, _ := provider.New(plan.Model{Provider: plan.Anthropic, BaseURL: server.URL, MaxOutputTokens: 10}, elsewhere.Key)
	_, err := model.Reply(t.Context(), request())
	require.ErrorContains(t, err, "307")
	require.Empty(t, elsewhere.Requests())
}

func TestCacheMarkersFindTheLastRequestAndChangedThinkingIsRefused(t *testing.T) {
	server := modeltest.New(t, func(modeltest.Request) []modeltest.Item {
		return []modeltest.Item{modeltest.Think("hmm"), modeltest.Say("Yes.")}
	})
	model, _ := provider.New(plan.Model{Provider: plan.Anthropic, BaseURL: server.Root, MaxOutputTokens: 10}, server.Key)
	next, written := request(), int64(0)
	for range 5 {
		reply, err := model.Reply(t.Context(), next)
		require.NoError(t, err)
		require.Equal(t, written, reply.Usage.CacheReadTokens)
		require.Positive(t, reply.Usage.CacheWriteTokens)
		written += reply.Usage.CacheWriteTokens
		next.Messages = append(next.Messages, fold.Message{Role: fold.Assistant, Blocks: reply.Blocks}, user("and?"))
	}
	next.Messages[0] = user("rewritten")
	_, err := model.Reply(t.Context(), next)
	require.ErrorIs(t, err, native.ErrStaleThinking)
}
