package journaltest

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
)

// Run runs a duty until the test ends or stop is called.
func Run(tb testing.TB, duty func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- duty(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(tb, <-done)
	})
	tb.Cleanup(stop)
	return stop
}

// As returns the context of a call that was made with a token.
func As(tb testing.TB, token *runtimev1.Token) context.Context {
	return auth.With(tb.Context(), auth.Principal{Token: token})
}

// Stream is the server's end of a stream with no buffer, so that a reader that stops stalls the handler at once.
type Stream[T any] struct {
	grpc.ServerStream
	ctx      context.Context
	cancel   context.CancelFunc
	started  chan struct{}
	messages chan *T
	// Cursor is where the stream began.
	Cursor string
	// Err is what the handler returned. It is set once Next has returned nil.
	Err error
}

// Open calls a streaming handler, and returns when that has sent its header or ended.
func Open[R, T any](ctx context.Context, handler func(R, grpc.ServerStreamingServer[T]) error, request R) *Stream[T] {
	s := &Stream[T]{started: make(chan struct{}, 2), messages: make(chan *T)}
	s.ctx, s.cancel = context.WithCancel(ctx)
	go func() {
		s.Err = handler(request, s)
		close(s.messages)
		s.started <- struct{}{}
	}()
	<-s.started
	return s
}

// Next returns the next message, or nil at the end.
func (s *Stream[T]) Next() *T { return <-s.messages }

// Close ends the stream and waits for its handler.
func (s *Stream[T]) Close() {
	s.cancel()
	for s.Next() != nil { //nolint:revive // It drains.
	}
}

// Context implements grpc.ServerStream.
func (s *Stream[T]) Context() context.Context { return s.ctx }

// SendHeader implements grpc.ServerStream.
func (s *Stream[T]) SendHeader(header metadata.MD) error {
	s.Cursor = header.Get("reins-cursor")[0]
	s.started <- struct{}{}
	return nil
}

// Send implements grpc.ServerStreamingServer. A protobuf message goes through its wire format.
func (s *Stream[T]) Send(message *T) error {
	if sent, ok := any(message).(proto.Message); ok {
		message = new(T)
		wire, err := proto.Marshal(sent)
		if err := errors.Join(err, proto.Unmarshal(wire, any(message).(proto.Message))); err != nil {
			return err
		}
	}
	select {
	case s.messages <- message:
		return nil
	case <-s.ctx.Done():
		return s.ctx.Err()
	}
}
