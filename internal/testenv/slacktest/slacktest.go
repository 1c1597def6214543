// Package slacktest stands in for the chat methods of Slack's Web API. It fails the test on what Slack would refuse, and
// on anything that Slack could turn into a mention, a link or markup.
package slacktest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

// The only bot token and channel that there are.
const (
	Token   = "xoxb-made-up"
	Channel = "C1"
)

// Call is an accepted call, as a reader of the channel meets it.
type Call struct {
	Method, TS, Thread, User string
	Shown                    string
	// Buttons holds each button's value by its action id.
	Buttons map[string]string
}

// Server is a workspace.
type Server struct {
	URL   string
	Calls chan Call

	t        *testing.T
	mu       sync.Mutex
	limited  bool
	messages map[string]bool
}

// New starts a server that ends with the test.
func New(t *testing.T) *Server {
	s := &Server{t: t, Calls: make(chan Call, 1000), messages: map[string]bool{}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.URL = server.URL + "/api"
	return s
}

// LimitNext answers the next call with a rate limit.
func (s *Server) LimitNext() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.limited = true
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.ParseForm() != nil {
		return // The caller was killed.
	}
	if s.limited {
		s.limited = false
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	t, field := s.t, r.PostForm.Get
	call := Call{Method: strings.TrimPrefix(r.URL.Path, "/api/"), TS: field("ts"), Thread: field("thread_ts"), User: field("user"), Buttons: map[string]string{}}
	assert.True(t, field("token") == Token || r.Header.Get("Authorization") == "Bearer "+Token, "invalid_auth")
	assert.Equal(t, Channel, field("channel"), "channel_not_found")
	assert.Regexp(t, `^[\w :]+$`, field("text"), "Slack parses the text")
	switch call.Method {
	case "chat.postMessage":
		assert.True(t, call.Thread == "" || s.messages[call.Thread], "thread_not_found")
		assert.Equal(t, "false false", field("unfurl_links")+" "+field("unfurl_media"))
		call.TS = fmt.Sprintf("1700000000.%06d", len(s.messages))
		s.messages[call.TS] = true
	case "chat.update":
		assert.True(t, s.messages[call.TS], "message_not_found")
	case "chat.postEphemeral":
		assert.NotEmpty(t, call.User, "user_not_in_channel")
	default:
		t.Errorf("unknown_method %s", call.Method)
	}
	var blocks []node
	assert.NoError(t, json.Unmarshal([]byte(field("blocks")), &blocks), "invalid_blocks_format")
	assert.LessOrEqual(t, len(blocks), 50, "invalid_blocks")
	s.read(&call, blocks, "rich_text", "actions")
	s.Calls <- call
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"ok": true, "channel": %q, "ts": %q, "message_ts": %[2]q}`, Channel, call.TS)
}

type node struct {
	Type, Value string
	ActionID    string `json:"action_id"`
	Text        any
	Elements    []node
}

func (s *Server) read(call *Call, nodes []node, allowed ...string) {
	assert.NotEmpty(s.t, nodes, "invalid_blocks")
	for _, n := range nodes {
		assert.Contains(s.t, allowed, n.Type)
		switch n.Type {
		case "rich_text":
			s.read(call, n.Elements, "rich_text_section", "rich_text_preformatted")
		case "actions":
			s.read(call, n.Elements, "button")
		case "button":
			label, _ := n.Text.(map[string]any)
			assert.True(s.t, label["type"] == "plain_text" && call.Buttons[n.ActionID] == "" && len(n.Value) <= 2000, "invalid_blocks: %+v", n)
			call.Buttons[n.ActionID] = n.Value
		case "text":
			text, _ := n.Text.(string)
			assert.True(s.t, text != "" && utf8.RuneCountInString(text) <= 3000, "invalid_blocks: a text of %d bytes", len(text))
			call.Shown += text + "\n"
		default:
			s.read(call, n.Elements, "text")
		}
	}
}
