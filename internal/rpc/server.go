// Package rpc is how Reins's services serve and call gRPC, within a process and between processes.
package rpc

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

const (
	// Fixed windows spare the pings with which gRPC would measure each connection.
	streamWindow = 1 << 20
	connWindow   = 16 << 20
	// Workers keep their grown stacks between calls. Calls beyond them get a goroutine of their own.
	workers = 256
	// callsPerConn is above all that a process admits, so that its own refusal comes first.
	callsPerConn = 2 * (limits.Streams + limits.Waits + 4*limits.Calls)
)

// Guard decides who may call.
type Guard interface {
	Unary(context.Context, any, *grpc.UnaryServerInfo, grpc.UnaryHandler) (any, error)
	Stream(any, grpc.ServerStream, *grpc.StreamServerInfo, grpc.StreamHandler) error
}

// Chain is what every call passes through, whichever way it came in.
type Chain struct {
	Guard Guard
	// Draining ends streams and long polls, which would otherwise hold up a shutdown.
	Draining context.Context
	Log      *slog.Logger
}

// NewServer returns a server that uses the chain.
func (c *Chain) NewServer(options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.UnaryInterceptor(c.unary),
		grpc.StreamInterceptor(c.stream),
		grpc.MaxRecvMsgSize(limits.Request),
		grpc.MaxHeaderListSize(2 * limits.Headers), // What fits an HTTP request fits the call that it becomes.
		grpc.MaxConcurrentStreams(callsPerConn),
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.ConnectionTimeout(10 * time.Second),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	}, options...)...)
}

// Workers is the option for a server that takes most of the calls.
func Workers() grpc.ServerOption { return grpc.NumStreamWorkers(workers) }

func (c *Chain) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
	if limits.WaitOf(request) > 0 {
		var release func()
		ctx, release = c.untilDrained(ctx)
		defer release()
	}
	defer c.finish(ctx, info.FullMethod, &err)
	return c.Guard.Unary(ctx, request, info, handler)
}

func (c *Chain) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) (err error) {
	ctx, release := c.untilDrained(stream.Context())
	defer release()
	defer c.finish(ctx, info.FullMethod, &err)
	if err = c.Guard.Stream(server, streamIn{stream, ctx}, info, handler); err == nil {
		return ctx.Err() // A feed that is cut short must not look complete.
	}
	return err
}

type drained struct{}

func (drained) Error() string { return "the server is stopping; try again" }

func (c *Chain) untilDrained(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(c.Draining, func() { cancel(drained{}) })
	return ctx, func() {
		forget()
		cancel(nil)
	}
}

// finish turns an error or a panic into what the caller is told, and logs what the caller is not.
func (c *Chain) finish(ctx context.Context, method string, err *error) {
	if value := recover(); value != nil {
		*err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
	}
	if *err == nil {
		return
	}
	told := fault.ForCaller(*err)
	switch {
	case told.Code == fault.Unavailable && errors.Is(context.Cause(ctx), drained{}), errors.Is(*err, drained{}):
		told = fault.New(fault.Unavailable, "%v", drained{})
	case told.Code == fault.Unavailable && ctx.Err() != nil:
		*err = status.FromContextError(ctx.Err()).Err() // The caller has left, which metrics must not count as a failure.
		return
	case told.Code == fault.Internal:
		c.Log.ErrorContext(ctx, "call failed", "method", method, "error", *err)
	case told.Cause != nil:
		c.Log.WarnContext(ctx, "call failed", "method", method, "error", *err)
	}
	*err = told.GRPCStatus().Err()
}

type streamIn struct {
	grpc.ServerStream
	ctx context.Context
}

func (s streamIn) Context() context.Context { return s.ctx }
