// Package modeltest is a stand-in, on loopback, for OpenAI's Responses and Chat Completions APIs and for
// Anthropic's Messages API and Gemini's. It refuses what the real ones refuse, and answers from a script that sees the whole
// request, so a retry or a restart cannot put it out of step. Requests and replies have one form for them all.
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
)

// Script returns the model's reply to a request. It may be called concurrently.
type Script func(Request) []Item

// Server is a running stand-in.
type Server struct {
	// URL is the base URL, ending in /v1.
	URL string
	// Root is URL without /v1, which is what Anthropic's clients take.
	Root string
	// Key is the only API key that the server accepts.
	Key string

	script   Script
	window   int
	forget   bool
	refusals []string
	mutex    sync.Mutex
	requests []Request
}

// Option changes a server before it starts.
type Option func(*Server)

// Window makes the server refuse a request of more tokens.
func Window(tokens int) Option { return func(s *Server) { s.window = tokens } }

// LastOnly keeps only the latest request, for tests that send many large ones.
func LastOnly() Option { return func(s *Server) { s.forget = true } }

// New starts a server that stops when the test or benchmark ends.
func New(tb interface{ Cleanup(func()) }, script Script, options ...Option) *Server {
	s := &Server{Key: "sk-test-" + rand.Text(), script: script}
	for _, option := range options {
		option(s)
	}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/responses", s.serve(responses{}))
	routes.HandleFunc("POST /v1/chat/completions", s.serve(chat{}))
	routes.HandleFunc("POST /v1/messages", s.serve(&anthropic{}))
	routes.HandleFunc("POST /v1/messages/count_tokens", func(w http.ResponseWriter, r *http.Request) {
		send(w, http.StatusOK, object{"input_tokens": r.ContentLength / bytesPerToken})
	})
	routes.HandleFunc("POST /v1beta/models/{call}", s.serveGemini)
	listener := httptest.NewServer(routes)
	tb.Cleanup(listener.Close)
	s.Root, s.URL = listener.URL, listener.URL+"/v1"
	return s
}

// Requests returns the requests that were accepted, oldest first.
func (s *Server) Requests() []Request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// Refusals returns why each refused request was refused. Failures that the script asked for are not among them.
func (s *Server) Refusals() []string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.refusals)
}

// Last returns the latest accepted request, or the zero Request.
func (s *Server) Last() Request {
	if requests := s.Requests(); len(requests) > 0 {
		return requests[len(requests)-1]
	}
	return Request{}
}

// api is one provider's way of asking and answering.
type api interface {
	// key returns the key that a request presents.
	key(http.Header) string
	// read fills in a request from its Body, and returns why the provider would refuse it.
	read(*Request) error
	answer(http.ResponseWriter, Request, reply)
	refuse(w http.ResponseWriter, status int, code, message string)
	tooLong(tokens, window int) (code, message string)
}

func (s *Server) serve(provider api) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		refuse := func(status int, code, message string) {
			s.mutex.Lock()
			s.refusals = append(s.refusals, message)
			s.mutex.Unlock()
			provider.refuse(w, status, code, message)
		}
		if key := provider.key(r.Header); key != s.Key {
			refuse(http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided: "+key)
			return
		}
		body, err := io.ReadAll(r.Body)
		request := Request{Thread: r.Header.Get("Thread-Id"), Header: r.Header, Body: string(body), Context: r.Context()}
		if err == nil {
			err = provider.read(&request)
		}
		if err != nil {
			refuse(http.StatusBadRequest, "invalid_request", err.Error())
			return
		}
		if s.window > 0 && request.Tokens() > s.window {
			code, message := provider.tooLong(request.Tokens(), s.window)
			refuse(http.StatusBadRequest, code, message)
			return
		}
		s.mutex.Lock()
		s.requests = append(s.requests, request)
		if s.forget {
			s.requests = []Request{request}
		}
		s.mutex.Unlock()
		reply := replyOf(s.script(request))
		if failure := reply.failure; failure != nil {
			if failure.retryAfter != "" {
				w.Header().Set("Retry-After", failure.retryAfter)
			}
			provider.refuse(w, failure.status, "", failure.message)
			return
		}
		provider.answer(w, request, reply)
	}
}

type object = map[string]any

// events begins a stream, and returns the function that adds an event to it.
func events(w http.ResponseWriter) func(kind string, event object) {
	w.Header().Set("Content-Type", "text/event-stream")
	return func(kind string, event object) {
		event["type"] = kind
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, mustJSON(event))
	}
}

func send(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(mustJSON(body))
}

// halves splits text as a stream would.
func halves(text string) []string {
	letters := []rune(text)
	return []string{string(letters[:len(letters)/2]), string(letters[len(letters)/2:])}
}

func mustJSON(value any) json.RawMessage {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
