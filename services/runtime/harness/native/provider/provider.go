// Package provider is the native harness's models. The providers' SDKs carry the requests: they authenticate, retry
// and read the streams. The bodies are written here, since a conversation is encoded one new message at a time and
// arguments must stay the exact text that the model wrote.
package provider

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/plan"
)

const (
	retries = 5
	// patience is how long a provider may stay silent, or ask Reins to wait.
	patience = 10 * time.Minute
	// mostReply bounds a stream, in bytes.
	mostReply = 256 << 20
	// A shorter key is a placeholder, such as "ollama", that a reply may well hold for other reasons.
	shortestSecret = 12
)

// api is one provider's protocol.
type api interface {
	body(request native.Request, states states) []byte
	post(ctx context.Context, body []byte) (*http.Response, error)
	// read fills in the reply as the stream goes. It returns errUnfinished if the stream ends before the reply.
	read(response *http.Response, reply *native.Reply) error
}

type model struct {
	api
	provider, url, key string
}

// New returns the model that a checked plan describes, and the terms of its provider's prompt cache.
func New(settings plan.Model, key string) (native.Model, fold.Cache) {
	// A redirect would take the key to a host that the plan does not name.
	client := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	m, freeWrites := model{provider: settings.Provider, url: settings.BaseURL, key: key}, fold.Cache{Read: 0.1, Write: 1, TTL: 10 * time.Minute}
	switch settings.Provider {
	case plan.Anthropic:
		m.api = newMessages(settings, key, client)
		return m, fold.UsualCache()
	case plan.OpenAI:
		m.api = responses{newOpenAI(settings, key, client)}
	default:
		m.api = chat{newOpenAI(settings, key, client)}
	}
	return m, freeWrites
}

func (m model) Reply(ctx context.Context, request native.Request) (reply native.Reply, err error) {
	calling, stop := context.WithCancel(ctx)
	defer stop()
	silence := time.AfterFunc(patience, stop)
	defer silence.Stop()

	origin := sha256.Sum256([]byte(m.provider + " " + m.url + " " + request.Model))
	own := states(fmt.Sprintf("%x ", origin[:4]))
	response, err := m.post(calling, m.body(request, own))
	if err == nil {
		defer response.Body.Close()
		response.Body = watched{http.MaxBytesReader(nil, response.Body, mostReply), silence}
		err = m.readStream(response, &reply)
	}
	reply.Usage.Model = request.Model
	switch {
	case err == nil:
	case ctx.Err() != nil:
		return reply, ctx.Err()
	case calling.Err() != nil:
		return reply, fmt.Errorf("%s: gave no answer for %s", m.provider, patience)
	default:
		return reply, m.explain(err)
	}
	for i := range reply.Blocks {
		block := &reply.Blocks[i]
		if block.State != "" {
			block.State = string(own) + block.State
		}
		// A call that takes no arguments may stream none.
		if block.Kind == fold.ToolCall && block.Text == "" && reply.Abnormal == "" {
			block.Text = "{}"
		}
		if len(m.key) >= shortestSecret {
			block.Text, block.State, block.Tool, block.CallID = m.hide(block.Text), m.hide(block.State), m.hide(block.Tool), m.hide(block.CallID)
		}
	}
	reply.Abnormal = m.hide(reply.Abnormal)
	return reply, nil
}

func (m model) readStream(response *http.Response, reply *native.Reply) error {
	if kind := response.Header.Get("Content-Type"); response.StatusCode != http.StatusOK || !strings.HasPrefix(kind, "text/event-stream") {
		return fmt.Errorf("answered %s with %q, which is no stream of events; check harness.model.baseUrl", response.Status, kind)
	}
	err := m.read(response, reply)
	if _, refused := errors.AsType[*refusal](err); err == nil || refused {
		return err
	}
	return &refusal{Message: err.Error()}
}

// watched is a body whose every read shows that the provider is still there.
type watched struct {
	io.ReadCloser
	silence *time.Timer
}

func (w watched) Read(p []byte) (int, error) {
	w.silence.Reset(patience)
	return w.ReadCloser.Read(p)
}

// states begins the State of the blocks that one model wrote at one address. No other can read them.
type states string

// of returns a block's state as the provider sent it, or nil.
func (s states) of(block fold.Block) jsontext.Value {
	if state, own := strings.CutPrefix(block.State, string(s)); own {
		return jsontext.Value(state)
	}
	return nil
}

type object = map[string]any

// list returns JSON values with commas between them. A jsontext.Value keeps its bytes.
func list[T any](values ...T) []byte {
	var texts [][]byte
	for _, value := range values {
		// Raw values were checked when they arrived, so this cannot fail.
		text, _ := json.Marshal(value, json.Deterministic(true),
			jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		texts = append(texts, text)
	}
	return bytes.Join(texts, []byte(","))
}

// withArray returns an object with one more member: an array of lists that are already encoded.
func withArray(head object, name string, lists [][]byte) []byte {
	start := list(head)
	size := len(start) + len(name) + len(`,"":[]`)
	for _, items := range lists {
		size += len(items) + 1
	}
	body := append(make([]byte, 0, size), start[:len(start)-1]...)
	body = append(body, `,"`+name+`":[`...)
	for _, items := range lists {
		if len(items) > 0 {
			body = append(append(body, items...), ',')
		}
	}
	return append(bytes.TrimSuffix(body, []byte(",")), "]}"...)
}
