// Package reins runs the Reins server inside another program, which can add sandbox providers, kinds of workspace,
// harnesses and hooks for plans to name. docs/api/extending.md is the guide.
package reins

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

// Main must come first in main. It hides the passwords in the command line, which agents' commands can read.
func Main() { local.Main() }

// Extensions registers what the program adds, under names that start with "x-".
type Extensions = extension.Set

// Config says how to run the server. Its fields are the flags of "reins serve", which docs/operating.md describes.
type Config struct {
	// Data is the data folder. It is required.
	Data string
	// HTTP and GRPC are addresses to listen on: free ports on 127.0.0.1 by default.
	HTTP, GRPC string
	// File is the YAML file that says what each tenant's plans may use.
	File string
	// Postgres, Redis and Advertise make the server one replica of several.
	Postgres, Redis, Advertise string
	TLSCert, TLSKey, TLSCA     string
	// Plaintext lets the server listen beyond loopback without TLS.
	Plaintext bool
	// AdminToken is the server's first token. If it is empty, one is made and kept in the data folder.
	AdminToken string
	// AuditKey signs the audit log, and must be the same on every replica. If it is empty, the data folder keeps one.
	AuditKey string

	Extensions Extensions
	// Instrument records calls with the otel API's global providers.
	Instrument bool
	Log        *slog.Logger
}

// Server is a running Reins, with every role.
type Server struct {
	running *server.Server
	secure  bool
}

// Start returns once the server is ready. ctx bounds only the start.
func Start(ctx context.Context, c Config) (*Server, error) {
	if c.Data == "" {
		return nil, errors.New("reins.Config.Data is required")
	}
	Main() // If the program left it out, each launcher would otherwise start a server of its own.
	const anyPort = "127.0.0.1:0"
	running, err := server.Start(ctx, server.Config{
		Data: c.Data, HTTP: cmp.Or(c.HTTP, anyPort), GRPC: cmp.Or(c.GRPC, anyPort), File: c.File,
		Postgres: c.Postgres, Redis: c.Redis, Advertise: c.Advertise, TLSCert: c.TLSCert, TLSKey: c.TLSKey, TLSCA: c.TLSCA, Plaintext: c.Plaintext,
		AdminToken: c.AdminToken, AuditKey: c.AuditKey, Extensions: c.Extensions, Instrument: c.Instrument, Log: c.Log,
	})
	if err != nil {
		return nil, err
	}
	return &Server{running, c.TLSCert != ""}, nil
}

// GRPCAddr is where a caller on this machine finds the gRPC port.
func (s *Server) GRPCAddr() string { return s.running.GRPCAddr() }

// HTTPAddr is where a caller on this machine finds REST.
func (s *Server) HTTPAddr() string { return s.running.HTTPAddr() }

// AdminToken is the server's first token, unless another replica made it.
func (s *Server) AdminToken() string { return s.running.AdminToken() }

// Admin returns a client with the first token, which must be closed. With TLS, use client.Dial instead.
func (s *Server) Admin() (*client.Client, error) {
	if s.secure {
		return nil, errors.New("the server uses TLS; call client.Dial with the name and the authority of its certificate")
	}
	return client.Dial(s.GRPCAddr(), s.AdminToken())
}

// Failed delivers the error of a part that has stopped working. The server should then be closed.
func (s *Server) Failed() <-chan error { return s.running.Failed() }

// Close lets running tools finish, and stops the server. Started agents go on at the next Start.
func (s *Server) Close() error { return s.running.Close() }
