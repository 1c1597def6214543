// Package modeltest is a stand-in for OpenAI's Responses API, on loopback. It refuses what the real one
// refuses, and answers from a script that sees the whole request, so a retry or a restart cannot put it
// out of step.
package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// Script returns the model's reply to a request. It may be called concurrently.
type Script func(Request) []Item

// Server is a running stand-in.
type Server struct {
	// URL is the base URL, ending in /v1.
	URL string
	// Key is the only API key that the server accepts.
	Key string

	script   Script
	mutex    sync.Mutex
	requests []Request
}

// New starts a server that stops when the test ends.
func New(tb testing.TB, script Script) *Server {
	tb.Helper()
	s := &Server{Key: "sk-test-" + rand.Text(), script: script}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/responses", s.respond)
	listener := httptest.NewServer(routes)
	tb.Cleanup(listener.Close)
	s.URL = listener.URL + "/v1"
	return s
}

// Requests returns the requests that were accepted, oldest first.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// Last returns the latest accepted request, or the zero Request.
func (s *Server) Last() Request {
	if requests := s.Requests(); len(requests) > 0 {
		return requests[len(requests)-1]
	}
	return Request{}
}

func (s *Server) respond(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+s.Key {
		refuse(w, http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
		return
	}
	body, err := io.ReadAll(r.Body)
	request := Request{Thread: r.Header.Get("Thread-Id"), Body: string(body), Context: r.Context()}
	if err == nil {
		err = json.Unmarshal(body, &request)
	}
	if err == nil {
		err = request.check()
	}
	if err != nil {
		refuse(w, http.StatusBadRequest, "invalid_request", err.Error())
		return
	}
	s.mutex.Lock()
	s.requests = append(s.requests, request)
	s.mutex.Unlock()
	stream(w, s.script(request), len(body))
}

func stream(w http.ResponseWriter, output []Item, requestSize int) {
	type object = map[string]any
	w.Header().Set("Content-Type", "text/event-stream")
	emit := func(kind string, event object) {
		event["type"] = kind
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, mustJSON(event))
	}
	id := "resp_" + rand.Text()
	emit("response.created", object{"response": object{"id": id, "status": "in_progress"}})
	for i, item := range output {
		emit("response.output_item.done", object{"output_index": i, "item": item})
	}
	const bytesPerToken, outputTokens = 4, 10
	in := requestSize / bytesPerToken
	usage := object{"input_tokens": in, "output_tokens": outputTokens, "total_tokens": in + outputTokens}
	emit("response.completed", object{"response": object{"id": id, "status": "completed", "output": output, "usage": usage}})
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(mustJSON(map[string]any{"error": map[string]string{"type": "invalid_request_error", "code": code, "message": message}}))
}

func mustJSON(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
