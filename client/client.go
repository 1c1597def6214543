// Package client is the Go client of a Reins server.
//
// Every RPC is on one of the generated clients in [Client]. The rest of the package adds what callers would otherwise
// write themselves: paging, feeds that resume, waits that outlast a restart, and [Client.Gate].
package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/usertext"
)

// DefaultAddr is where "reins serve" listens for gRPC unless it is told otherwise.
const DefaultAddr = "127.0.0.1:7421"

// Client is one connection, safe for concurrent use. Its calls fail with an [*Error], or with their context's error.
type Client struct {
	// Inbox lists and decides pending actions.
	Inbox supervisev1.SuperviseServiceClient
	// Runtime has agents, turns, asks and tokens.
	Runtime runtimev1.RuntimeServiceClient
	// Audit reads, proves and adds to the audit log.
	Audit auditv1.AuditServiceClient

	conn *grpc.ClientConn
}

// WithTLS makes Dial use TLS. See [LoadTLS].
func WithTLS(config *tls.Config) grpc.DialOption {
	return grpc.WithTransportCredentials(credentials.NewTLS(config))
}

// LoadTLS reads PEM files. With no caFile it trusts the system's roots; certFile and keyFile make the TLS mutual.
func LoadTLS(caFile, certFile, keyFile string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		roots, err := usertext.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("CA certificate: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, fmt.Errorf("CA certificate: %s holds no PEM certificate", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := usertext.KeyPair(certFile, keyFile)
		if err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// Dial returns a client of the server at a gRPC address. It connects on the first call, and again whenever it must.
// The connection is not encrypted unless options hold [WithTLS]. The token may be empty if options hold credentials.
func Dial(addr, token string, options ...grpc.DialOption) (*Client, error) {
	if token != "" {
		options = append([]grpc.DialOption{grpc.WithPerRPCCredentials(auth.Bearer(token))}, options...)
	}
	conn, err := grpc.NewClient(addr, append([]grpc.DialOption{
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.Reply)),
		grpc.WithChainUnaryInterceptor(typeUnaryErrors),
		grpc.WithChainStreamInterceptor(typeStreamErrors),
		// Fixed windows spare the pings with which gRPC would measure the connection.
		grpc.WithStaticStreamWindowSize(2 << 20), grpc.WithStaticConnWindowSize(16 << 20),
		// Looking for a service config costs a DNS query that some resolvers are slow to refuse.
		grpc.WithDisableServiceConfig(),
		// A wait can last days, and must notice a server that vanished without closing the connection.
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 30 * time.Second, Timeout: 15 * time.Second}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstPause, Multiplier: 1.6, Jitter: 0.2, MaxDelay: longestPause},
			MinConnectTimeout: 10 * time.Second,
		}),
	}, options...)...)
	if err != nil {
		return nil, err
	}
	return &Client{
		Inbox:   supervisev1.NewSuperviseServiceClient(conn),
		Runtime: runtimev1.NewRuntimeServiceClient(conn),
		Audit:   auditv1.NewAuditServiceClient(conn),
		conn:    conn,
	}, nil
}

// Close ends the connection and every call on it.
func (c *Client) Close() error { return c.conn.Close() }
