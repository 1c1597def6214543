package client

import (
	"context"
	"crypto/rand"
	"errors"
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

// Retry repeats a call while the server is unavailable or overloaded, until ctx ends. A write takes effect once,
// since every attempt carries the same idempotency key: the context's, or else a new one.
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
		if err := pause.For(ctx, delay); err != nil {
			return reply, err
		}
	}
}

func mayPass(err error) bool { return errors.Is(err, Unavailable) || errors.Is(err, Overloaded) }
