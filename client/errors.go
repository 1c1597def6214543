package client

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
)

// Code is a kind of error. errors.Is(err, client.NotFound) tests for one.
type Code string

// The codes that a server sends.
const (
	Invalid         = Code(fault.Invalid)
	Unauthorized    = Code(fault.Unauthorized)
	Forbidden       = Code(fault.Forbidden)
	NotFound        = Code(fault.NotFound)
	AlreadyResolved = Code(fault.AlreadyResolved)
	TooLarge        = Code(fault.TooLarge)
	Overloaded      = Code(fault.Overloaded)
	Unavailable     = Code(fault.Unavailable)
	Internal        = Code(fault.Internal)
)

func (c Code) Error() string { return string(c) }

// ErrClosed is the error of calls on a client after Close.
var ErrClosed = errors.New("the client is closed")

// Error is a call that the server refused, or that did not reach it.
type Error struct {
	Code    Code
	Message string
	// Resolution comes with AlreadyResolved, and says who won the race.
	Resolution *supervisev1.Resolution
	// RetryAfter comes with Overloaded, and says how long to stay away.
	RetryAfter time.Duration

	status *status.Status
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

// GRPCStatus returns the status as it arrived.
func (e *Error) GRPCStatus() *status.Status { return e.status }

func typed(ctx context.Context, conn *grpc.ClientConn, err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	// The server's copy of a deadline can fire just before the context's own.
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	if conn.GetState() == connectivity.Shutdown {
		return ErrClosed
	}
	cause := fault.From(err)
	return &Error{Code: Code(cause.Code), Message: cause.Message, Resolution: cause.Resolution, RetryAfter: cause.RetryAfter, status: status.Convert(err)}
}

func typeUnaryErrors(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
	return typed(ctx, conn, invoke(ctx, method, request, reply, conn, options...))
}

func typeStreamErrors(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
	stream, err := open(ctx, desc, conn, method, options...)
	if err != nil {
		return nil, typed(ctx, conn, err)
	}
	return typedStream{stream, ctx, conn}, nil
}

type typedStream struct {
	grpc.ClientStream
	ctx  context.Context
	conn *grpc.ClientConn
}

func (s typedStream) RecvMsg(message any) error {
	return typed(s.ctx, s.conn, s.ClientStream.RecvMsg(message))
}
