package rpc

import (
	"context"
	"fmt"
	"net"
	"path"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/health" // Lets the balancer watch each replica's health.
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

const (
	balancing = `{"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": "` + heartbeatService + `"}}`
	// callTimeout bounds a unary call, beyond the wait that it asks for.
	callTimeout = time.Minute
	// readyTimeout is how long a call waits when no replica is ready. It bridges a quick restart.
	readyTimeout = 2 * time.Second
	readAttempts = 3
)

// Replicas is a connection that spreads calls over the ready replicas of a role.
type Replicas struct {
	role string
	conn *grpc.ClientConn
}

// Dial connects to every address of every HOST:PORT in a comma-separated list, and follows changes in DNS.
func Dial(role, addrs string, transport credentials.TransportCredentials, options ...grpc.DialOption) (*Replicas, error) {
	finder, err := newFinder(addrs, net.DefaultResolver.LookupHost)
	if err != nil {
		return nil, err
	}
	conn, err := grpc.NewClient(finder.Scheme()+":///"+role, append(clientOptions(transport,
		grpc.WithResolvers(finder),
		grpc.WithDefaultServiceConfig(balancing),
		grpc.WithContextDialer(dialWatched),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
			MinConnectTimeout: silenceLimit,
		})), options...)...)
	if err != nil {
		return nil, err
	}
	conn.Connect()
	return &Replicas{role, conn}, nil
}

// Ready waits briefly for a replica to be ready.
func (r *Replicas) Ready(ctx context.Context) error {
	if r.conn.GetState() == connectivity.Ready {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	for state := r.conn.GetState(); state != connectivity.Ready; state = r.conn.GetState() {
		if !r.conn.WaitForStateChange(waiting, state) {
			return r.unavailable(r.whyNot(ctx))
		}
	}
	return nil
}

// whyNot gets the reason, such as a bad certificate, which gRPC gives only to a call.
func (r *Replicas) whyNot(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err := healthpb.NewHealthClient(r.conn).Check(ctx, &healthpb.HealthCheckRequest{})
	return fmt.Errorf("no replica is ready: %s", status.Convert(err).Message())
}

// Invoke implements grpc.ClientConnInterface. A read that loses its replica moves to another. A write does not,
// since it may have happened.
func (r *Replicas) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout+limits.WaitOf(request))
	defer cancel()
	for attempt := 1; ; attempt++ {
		if err := r.Ready(ctx); err != nil {
			return err
		}
		err := r.conn.Invoke(ctx, method, request, reply, options...)
		if status.Code(err) != codes.Unavailable || !onlyReads(method) || attempt == readAttempts {
			return r.hideTransport(err)
		}
	}
}

func onlyReads(method string) bool {
	name := path.Base(method)
	return name == "Authenticate" || strings.HasPrefix(name, "Get") || strings.HasPrefix(name, "List") || strings.HasPrefix(name, "Read")
}

// NewStream implements grpc.ClientConnInterface.
func (r *Replicas) NewStream(ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if err := r.Ready(ctx); err != nil {
		return nil, err
	}
	stream, err := r.conn.NewStream(ctx, description, method, options...)
	if err != nil {
		return nil, r.hideTransport(err)
	}
	return replicaStream{stream, r}, nil
}

type replicaStream struct {
	grpc.ClientStream
	replicas *Replicas
}

func (s replicaStream) RecvMsg(message any) error {
	return s.replicas.hideTransport(s.ClientStream.RecvMsg(message))
}

// hideTransport keeps the cluster's addresses, which gRPC's own errors quote, from callers.
func (r *Replicas) hideTransport(err error) error {
	if status.Code(err) == codes.Unavailable && !fault.Explained(err) {
		return r.unavailable(err)
	}
	return err
}

func (r *Replicas) unavailable(cause error) error {
	return fault.Retry("the "+r.role+" service", cause)
}

// Close ends every call.
func (r *Replicas) Close() error { return r.conn.Close() }

func dialWatched(ctx context.Context, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn}, nil
}

// watchedConn fails once heartbeats stop, which fails the calls on it and takes its replica out of the rotation.
type watchedConn struct{ net.Conn }

func (c watchedConn) Read(into []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silenceLimit)); err != nil {
		return 0, err
	}
	return c.Conn.Read(into)
}
