// Package server puts Reins's services together in a process: all of them, or some that call the rest.
package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/rpc"
)

const (
	// startTimeout is how long services that have opened their stores may take to be ready.
	startTimeout = time.Minute
	// callsGrace is how long a stopping server waits for the calls in progress.
	callsGrace = 5 * time.Second
	// toolsGrace is how long running tools then get to finish, and dutiesGrace adds time to hand over their turns.
	// All of it fits the 30 seconds that Kubernetes allows by default.
	toolsGrace  = 20 * time.Second
	dutiesGrace = toolsGrace + 4*time.Second
)

// Server is a running Reins.
type Server struct {
	config     Config
	security   security
	grpc, http net.Listener
	health     *rpc.Health
	adminToken string
	newLink    func(ctx context.Context, secret string) (string, error)

	// checks say together whether the process is ready.
	checks []func(context.Context) error

	failed chan error
	// stops undo the steps of Start, last first.
	stops   []func() error
	closing sync.Mutex
}

// Start returns once the server takes calls. If it plays the runtime, and so waits on no other process, it is
// also ready by then. ctx bounds only the start.
func Start(ctx context.Context, config Config) (*Server, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	s := &Server{config: config, failed: make(chan error, 1)}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	if s.security, err = loadSecurity(&s.config); err != nil {
		return err
	}
	dir := datadir.Dir(s.config.Data)
	if s.config.plays(Runtime) {
		unlock, err := dir.Lock()
		if err != nil {
			return err
		}
		s.onStop(unlock)
		// What a crashed server announced would send local commands, with their token, to a port that is no longer ours.
		if err := removeIfThere(dir.Path(datadir.ServerFile)); err != nil {
			return err
		}
	}
	// Ports come before stores, so that a server which cannot listen changes nothing.
	if s.grpc, err = s.listen(ctx, "--grpc", s.config.GRPC); err != nil {
		return err
	}
	if s.http, err = s.listen(ctx, "--http", s.config.HTTP); err != nil {
		return err
	}
	if err := s.wire(ctx); err != nil {
		return err
	}
	if s.config.plays(Runtime) {
		starting, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		if err := s.awaitReady(starting); err != nil {
			return err
		}
		s.onStop(func() error { return removeIfThere(dir.Path(datadir.ServerFile)) })
		if err := dir.Announce(datadir.Server{PID: os.Getpid(), GRPC: s.GRPCAddr(), HTTP: s.HTTPAddr(), TLS: s.security.serving != nil}); err != nil {
			return err
		}
		s.setReady()
	}
	s.background("the readiness check", s.watchReadiness)
	return nil
}

// GRPCAddr is where a caller on this machine finds the gRPC port.
func (s *Server) GRPCAddr() string { return reachable(s.grpc) }

// HTTPAddr is where a caller on this machine finds the HTTP port.
func (s *Server) HTTPAddr() string { return reachable(s.http) }

// AdminToken is the server's first token, if this process knows it.
func (s *Server) AdminToken() string { return s.adminToken }

// Failed delivers the error of a part that has stopped working. The server should then be closed.
func (s *Server) Failed() <-chan error { return s.failed }

// Close drains the server: it stops being ready, ends streams and long polls, finishes the other calls, lets the
// runtime hand over its turns, and closes the stores.
func (s *Server) Close() (err error) {
	s.closing.Lock()
	defer s.closing.Unlock()
	for _, stop := range slices.Backward(s.stops) {
		err = errors.Join(err, stop())
	}
	s.stops = nil
	return err
}

func (s *Server) onStop(stop func() error) { s.stops = append(s.stops, stop) }

// background runs a part until its turn to stop comes.
func (s *Server) background(name string, run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			s.fail(name, err)
		}
	}()
	s.onStop(func() error {
		cancel()
		select {
		case <-done:
			return nil
		case <-time.After(dutiesGrace):
			return fmt.Errorf("%s did not stop within %s", name, dutiesGrace)
		}
	})
}

func (s *Server) fail(name string, err error) {
	select {
	case s.failed <- fmt.Errorf("%s stopped: %w", name, err):
	default:
	}
}

func removeIfThere(file string) error {
	if err := os.Remove(file); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
