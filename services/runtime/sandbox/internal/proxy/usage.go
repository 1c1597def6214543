package proxy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// bytesPerToken is the guess for a reply that was cut off before it told its usage.
const bytesPerToken = 4

// asModelsWrite keeps a model's own text, such as a call's input, from hiding the usage that follows it.
var asModelsWrite = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// readRequest returns a request in a form whose reply tells its usage, and its model unless the path named one.
func readRequest(body []byte, name string, chat bool) ([]byte, string, error) {
	var request struct {
		Model      string                    `json:"model"`
		Stream     bool                      `json:"stream"`
		Background bool                      `json:"background"`
		Others     map[string]jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(body, &request, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, "", errors.New("it must be a JSON object, not compressed and with no key twice")
	}
	// A provider that ignores case would run another model, or in another way, than the one that is metered.
	for key := range request.Others {
		for _, known := range []string{"model", "stream", "stream_options", "background"} {
			if key != known && strings.EqualFold(key, known) {
				return nil, "", fmt.Errorf("the key %q must be written %q", key, known)
			}
		}
	}
	if request.Background {
		return nil, "", errors.New("a background response does not tell its usage")
	}
	if name = cmp.Or(name, request.Model); !chat || !request.Stream {
		return body, name, nil
	}
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(body, &fields, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, "", err
	}
	fields["stream_options"] = jsontext.Value(`{"include_usage":true}`)
	body, err := json.Marshal(fields, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	return body, name, err
}

// counts holds every provider's names for usage.
type counts struct {
	Input         int64 `json:"input_tokens"`
	Output        int64 `json:"output_tokens"`
	InputDetails  cache `json:"input_tokens_details"`
	Prompt        int64 `json:"prompt_tokens"`
	Completion    int64 `json:"completion_tokens"`
	PromptDetails cache `json:"prompt_tokens_details"`
	// Anthropic counts these two beside its input, not in it.
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`

	GeminiPrompt     int64 `json:"promptTokenCount"`
	GeminiToolPrompt int64 `json:"toolUsePromptTokenCount"`
	GeminiCached     int64 `json:"cachedContentTokenCount"`
	GeminiCandidates int64 `json:"candidatesTokenCount"`
	GeminiThoughts   int64 `json:"thoughtsTokenCount"`
}

type cache struct {
	Read  int64 `json:"cached_tokens"`
	Write int64 `json:"cache_write_tokens"`
}

type carrier struct {
	Usage counts `json:"usage"`
}

// message is a whole reply, or one event of a stream.
type message struct {
	Type     string  `json:"type"`
	Usage    counts  `json:"usage"`
	Gemini   counts  `json:"usageMetadata"`
	Response carrier `json:"response"`
	Message  carrier `json:"message"`
}

// tally reads one reply's usage, and reports it before the client can know that the reply is whole.
type tally struct {
	meter harness.Meter
	ctx   context.Context
	model string
	// sent is the request's size. guessed is the output, for want of a count: a token to an event.
	sent    int
	guessed int64
	// seen holds the highest of each count, since streams repeat theirs.
	seen            harness.Usage
	answered, whole bool
	reported        bool
}

func (t *tally) watch(response *http.Response) error {
	t.answered = true
	if strings.HasPrefix(response.Header.Get("Content-Type"), "text/event-stream") {
		lines := bufio.NewScanner(response.Body)
		lines.Buffer(nil, maxMessage)
		lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			end := bytes.IndexByte(data, '\n') + 1
			if end == 0 && atEOF {
				end = len(data)
			}
			if end == 0 {
				return 0, nil, nil
			}
			return end, data[:end], nil
		})
		// Without a length, the client waits for the end of the stream, which comes after the report.
		response.Header.Del("Content-Length")
		response.Body = &stream{Closer: response.Body, lines: lines, tally: t}
		return nil
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxMessage))
	t.guessed, t.whole = int64(len(body)/bytesPerToken), err == nil
	chunks := []jsontext.Value{body}
	if jsontext.Value(body).Kind() == '[' { // Gemini's stream, without alt=sse
		_ = json.Unmarshal(body, &chunks, asModelsWrite)
	}
	for _, chunk := range chunks {
		t.note(chunk)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return errors.Join(err, t.report())
}

// note takes in a message, and reports whether it is a stream's last.
func (t *tally) note(text []byte) (last bool) {
	var m message
	_ = json.Unmarshal(text, &m, asModelsWrite) // What cannot be read tells no usage.
	for _, c := range []counts{m.Usage, m.Gemini, m.Response.Usage, m.Message.Usage} {
		seen := &t.seen
		seen.InputTokens = max(seen.InputTokens, c.Input+c.CacheRead+c.CacheWrite, c.Prompt, c.GeminiPrompt+c.GeminiToolPrompt)
		seen.OutputTokens = max(seen.OutputTokens, c.Output, c.Completion, c.GeminiCandidates+c.GeminiThoughts)
		seen.CacheReadTokens = max(seen.CacheReadTokens, c.CacheRead, c.InputDetails.Read, c.PromptDetails.Read, c.GeminiCached)
		seen.CacheWriteTokens = max(seen.CacheWriteTokens, c.CacheWrite, c.InputDetails.Write, c.PromptDetails.Write)
	}
	if m.Type == "response.failed" || m.Type == "error" {
		t.answered = t.seen.InputTokens > 0 // A failure costs only what it says.
	}
	return string(text) == "[DONE]" || slices.Contains([]string{"response.completed", "response.incomplete", "response.failed", "message_stop"}, m.Type)
}

// report counts the reply once. It guesses what it was not told, since hanging up early must not make a call free.
func (t *tally) report() error {
	if t.reported || !t.answered {
		return nil
	}
	usage := t.seen
	if usage.Model = t.model; !t.whole || usage.InputTokens == 0 {
		usage.InputTokens, usage.OutputTokens = cmp.Or(usage.InputTokens, int64(t.sent/bytesPerToken)), max(usage.OutputTokens, t.guessed)
	}
	t.reported = true
	return t.meter.AfterModel(t.ctx, usage)
}

// stream passes server-sent events on line by line, each after the tally has seen it.
type stream struct {
	io.Closer
	lines *bufio.Scanner
	rest  []byte
	tally *tally
}

func (s *stream) Read(p []byte) (int, error) {
	if len(s.rest) == 0 {
		if !s.lines.Scan() {
			s.tally.whole = s.lines.Err() == nil
			return 0, cmp.Or(s.tally.report(), s.lines.Err(), io.EOF)
		}
		line := s.lines.Bytes()
		if data, found := bytes.CutPrefix(line, []byte("data:")); found {
			s.tally.guessed++
			if s.tally.note(bytes.TrimSpace(data)) {
				s.tally.whole = true
				if err := s.tally.report(); err != nil {
					return 0, err
				}
			}
		}
		s.rest = line
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
