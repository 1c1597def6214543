package modeltest_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

func TestMessagesAndChatCompletionsAreStrict(t *testing.T) {
	server := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		return []modeltest.Item{modeltest.Say("heard " + strings.Join(r.Results(), ""))}
	}, modeltest.Window(1000))
	const (
		messages, chat = "/messages", "/chat/completions"

		hi     = `{"role":"user","content":"hi"}`
		use    = `{"role":"assistant","content":[{"type":"tool_use","id":"c","name":"f","input":{}}]}`
		result = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"c","content":"42"}]}`
		marked = `{"role":"user","content":[{"type":"text","text":"hi","cache_control":{"type":"ephemeral"}}]}`
		forged = `{"role":"assistant","content":[{"type":"thinking","thinking":"hmm","signature":"x"}]}`
		call   = `{"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]}`
		output = `{"role":"tool","tool_call_id":"c","content":"42"}`
	)
	long := strings.Replace(hi, "hi", strings.Repeat("hi ", 2000), 1)
	for _, c := range []struct {
		path, want   string
		conversation []string
	}{
		{messages, "heard 42", []string{hi, use, result}},
		{messages, "without `tool_result`", []string{hi, use, hi, result}},
		{messages, "no tool call found", []string{result}},
		{messages, "must be unique", []string{hi, use, result, use, result}},
		{messages, "begin and end with a user", []string{use, result}},
		{messages, "should match pattern", []string{hi, strings.Replace(use, `"f"`, `"a:b"`, 1), result}},
		{messages, "maximum of 4", []string{marked, marked, marked, marked, marked}},
		{messages, "invalid `signature`", []string{hi, forged, hi}},
		{messages, "prompt is too long", []string{long}},
		{chat, "heard 42", []string{hi, call, output}},
		{chat, "must be followed by a tool message", []string{hi, call, hi, output}},
		{chat, "no tool output found", []string{hi, call}},
		{chat, "must be unique", []string{hi, call, output, call, output}},
		{chat, "context_length_exceeded", []string{long}},
	} {
		body := `{"model":"m","max_tokens":9,"messages":[` + strings.Join(c.conversation, ",") + `]}`
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+c.path, strings.NewReader(body))
		require.NoError(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + server.Key}, "Anthropic-Version": {"2023-06-01"}}
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		reply, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Contains(t, string(reply), c.want)
	}
	require.Len(t, server.Requests(), 2)
}
