package proxy

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func FuzzAReplyPassesUnchangedAndIsCountedOnce(f *testing.F) {
	for _, seed := range []string{
		"event: message_start\r\ndata: {\"message\":{\"usage\":{\"input_tokens\":5,\"cache_read_input_tokens\":7}}}\r\n\r\ndata: {\"usage\":{\"output_tokens\":3}}\n\ndata: {\"type\":\"message_stop\"}\n\n",
		"data: {\"choices\":[]}\n\ndata:{\"usage\":{\"prompt_tokens\":9,\"completion_tokens\":2}}\n\ndata: [DONE]",
		`data: {"type":"response.failed"}`,
		`{"usage":{"input_tokens":9,"output_tokens":2,"input_tokens_details":{"cached_tokens":4}}}`,
		`[{"usageMetadata":{"promptTokenCount":9,"candidatesTokenCount":1,"thoughtsTokenCount":1}}]`,
	} {
		f.Add(seed, strings.Contains(seed, "data:"))
	}
	f.Fuzz(func(t *testing.T, reply string, streamed bool) {
		meter := func(body io.Reader) *ledger {
			l := &ledger{}
			response := &http.Response{Header: http.Header{}, Body: io.NopCloser(body)}
			if streamed {
				response.Header.Set("Content-Type", "text/event-stream")
			}
			require.NoError(t, (&tally{meter: l, ctx: t.Context(), model: "m", sent: 400}).watch(response))
			passed, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.Equal(t, reply, string(passed))
			return l
		}
		used := meter(strings.NewReader(reply)).all()
		require.Equal(t, used, meter(iotest.OneByteReader(strings.NewReader(reply))).all())
		if len(used) == 0 {
			require.Regexp(t, `error|failed|\\u`, reply, "only a failure is free")
			return
		}
		require.Len(t, used, 1)
		require.Positive(t, used[0].InputTokens)
		require.GreaterOrEqual(t, min(used[0].OutputTokens, used[0].CacheReadTokens, used[0].CacheWriteTokens), int64(0))
	})
}

func FuzzAStreamedChatRequestGainsOnlyItsUsage(f *testing.F) {
	f.Add([]byte(`{"model":"m","stream":true,"stream_options":{"include_usage":false},"seed":9007199254740993}`))
	f.Add([]byte(`{"model":"m","Stream":true,"background":false}`))
	f.Add([]byte(`{"stream":false,"stream":true}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		sent, model, err := readRequest(slices.Clone(body), "", true)
		if err != nil {
			return
		}
		read := func(text []byte) (fields map[string]any) {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(&fields))
			return fields
		}
		want := read(body)
		if want["stream"] == true {
			want["stream_options"] = map[string]any{"include_usage": true}
		}
		require.Equal(t, want, read(sent))
		named, _ := want["model"].(string)
		require.Equal(t, named, model)
		require.NotEqual(t, true, want["background"])
	})
}

func FuzzAKeyIsMaskedHoweverTheReplyIsCut(f *testing.F) {
	f.Add("your key sk-sk-abcsk-sk-abc is wrong, sk-sk-", uint8(4))
	f.Fuzz(func(t *testing.T, reply string, size uint8) {
		const secret = "sk-sk-abc"
		recorder := httptest.NewRecorder()
		w := &maskingWriter{ResponseWriter: recorder, secret: secret}
		for piece := range slices.Chunk([]byte(reply), int(size)+1) {
			_, err := w.Write(piece)
			require.NoError(t, err)
		}
		w.finish()
		require.Equal(t, strings.ReplaceAll(reply, secret, "*********"), recorder.Body.String())
	})
}
