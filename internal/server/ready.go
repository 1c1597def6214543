package server

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/pause"
)

// ReadyMessage is logged whenever the server becomes ready.
const ReadyMessage = "Reins is ready"

const (
	checkEvery   = time.Second
	checkTimeout = 10 * time.Second
	// A server that is not ready checks again after firstRecheck, and then ever less often.
	firstRecheck, lastRecheck = 2 * time.Millisecond, 250 * time.Millisecond
)

// watchReadiness keeps the health service up to date, so that probes cost the stores nothing.
func (s *Server) watchReadiness(ctx context.Context) error {
	defer s.health.Set(fault.New(fault.Unavailable, "the server is stopping"))
	for s.awaitReady(ctx) == nil {
		s.setReady()
		if pause.For(ctx, checkEvery) != nil {
			break
		}
	}
	return nil
}

// awaitReady checks until all is well, and records what is not.
func (s *Server) awaitReady(ctx context.Context) error {
	complain := time.Now().Add(checkEvery)
	for delay := firstRecheck; ; delay = min(2*delay, lastRecheck) {
		problem := s.check(ctx)
		if problem == nil || ctx.Err() != nil {
			return errors.Join(ctx.Err(), problem)
		}
		if s.health.Set(problem) || time.Now().After(complain) {
			s.config.Log.Warn("Reins is not ready", "error", problem)
			complain = time.Now().Add(time.Minute)
		}
		_ = pause.For(ctx, delay)
	}
}

func (s *Server) setReady() {
	if s.health.Set(nil) {
		s.config.Log.Info(ReadyMessage, "roles", strings.Join(s.config.Roles, ","), "grpc", s.grpc.Addr().String(), "http", s.http.Addr().String())
	}
}

func (s *Server) check(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	for _, check := range s.checks {
		if err := check(ctx); err != nil {
			return fault.Retry("the server", err)
		}
	}
	return nil
}

// probes is all the HTTP of a process that is not a gateway.
func (s *Server) probes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		if err := s.health.Ready(r.Context()); err != nil {
			refuse(w, fault.From(err))
		}
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, fault.New(fault.NotFound, "this process has only /healthz and /readyz; the gateway role serves REST"))
	})
	return routes
}
