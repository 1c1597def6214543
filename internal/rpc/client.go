package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

func clientOptions(transport credentials.TransportCredentials, more ...grpc.DialOption) []grpc.DialOption {
	return append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(limits.Reply)),
		grpc.WithStaticStreamWindowSize(streamWindow),
		grpc.WithStaticConnWindowSize(connWindow),
		grpc.WithIdleTimeout(0),
	}, more...)
}

// Service returns the service of a method's full name.
func Service(method string) string {
	service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
	return service
}

// Routes is a connection that sends each call to the connection of its service.
type Routes map[string]grpc.ClientConnInterface

// Invoke implements grpc.ClientConnInterface.
func (r Routes) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	if conn, found := r[Service(method)]; found {
		return conn.Invoke(ctx, method, request, reply, options...)
	}
	return fault.New(fault.NotFound, "there is no RPC %s", method)
}

// NewStream implements grpc.ClientConnInterface.
func (r Routes) NewStream(ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	if conn, found := r[Service(method)]; found {
		return conn.NewStream(ctx, description, method, options...)
	}
	return nil, fault.New(fault.NotFound, "there is no RPC %s", method)
}

// As returns a connection whose calls carry a service's secret, and nothing of the caller that it is working for.
func As(secret string, conn grpc.ClientConnInterface) grpc.ClientConnInterface {
	return serviceConn{conn, metadata.Pairs("authorization", "Bearer "+secret)}
}

type serviceConn struct {
	conn       grpc.ClientConnInterface
	credential metadata.MD
}

func (c serviceConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	return c.conn.Invoke(metadata.NewOutgoingContext(ctx, c.credential), method, request, reply, options...)
}

func (c serviceConn) NewStream(ctx context.Context, description *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	return c.conn.NewStream(metadata.NewOutgoingContext(ctx, c.credential), description, method, options...)
}
