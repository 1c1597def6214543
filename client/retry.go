package client

import (
	"context"
	"crypto/rand"
	"errors"
	jitter "math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/reins-dev/reins/internal/pause"
)

const (
	keyHeader    = "idempotency-key"
	firstPause   = 50 * time.Millisecond
	longestPause = time.Second
)

// WithIdempotencyKey returns a context for one write. Repeating the write with the same key gets the first answer.
func WithIdempotencyKey(ctx context.Context, key string) context.Context {
	headers, _ := metadata.FromOutgoingContext(ctx)
	if headers == nil {
		headers = metadata.MD{}
	}
	headers.Set(keyHeader, key)
	return metadata.NewOutgoingContext(ctx, headers)
}

// Retry repeats a call while the server is unavailable or overloaded, until ctx ends, and stays away for as long as
// the server asks. A write takes effect once, since every attempt carries the same idempotency key: the context's,
// or else a new one.
//
//	reply, err := client.Retry(ctx, reins.Inbox.Decide, request)
func Retry[Request, Reply any](ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request) (Reply, error) {
	if headers, _ := metadata.FromOutgoingContext(ctx); len(headers.Get(keyHeader)) == 0 {
		ctx = WithIdempotencyKey(ctx, rand.Text())
	}
	for delay := firstPause; ; delay = min(2*delay, longestPause) {
		reply, err := call(ctx, request)
		if observe(ctx, err); !mayPass(err) {
			return reply, err
		}
		if err := pause.For(ctx, pauseAfter(err, delay)); err != nil {
			return reply, err
		}
	}
}

func mayPass(err error) bool { return errors.Is(err, Unavailable) || errors.Is(err, Overloaded) }

// pauseAfter is the server's hint if it gave one, and up to half as much again so that callers do not return together.
func pauseAfter(err error, otherwise time.Duration) time.Duration {
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.RetryAfter > 0 {
		return refusal.RetryAfter + jitter.N(refusal.RetryAfter/2+1)
	}
	return otherwise
}

// WithPatience makes every call but a feed wait out an overloaded server as it asks, for up to a total time.
// That is safe for any write, since a call that was refused as overloaded has done nothing.
func WithPatience(total time.Duration) grpc.DialOption {
	return grpc.WithChainUnaryInterceptor(func(
		ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption,
	) error {
		for left := total; ; {
			err := invoke(ctx, method, request, reply, conn, options...)
			delay := pauseAfter(typed(ctx, conn, err), 0)
			if left -= delay; delay == 0 || left < 0 || pause.For(ctx, delay) != nil {
				return err
			}
		}
	})
}
