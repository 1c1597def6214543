package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"strconv"

	"google.golang.org/grpc"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/era"
	"github.com/reins-dev/reins/internal/pause"
)

// WatchInbox opens the feed of changes to the inbox.
func (c *Client) WatchInbox(ctx context.Context, request *supervisev1.WatchInboxRequest) (*Feed[*supervisev1.InboxEvent], error) {
	return watch(ctx, c.Inbox.WatchInbox, request, func(reply *supervisev1.WatchInboxResponse) (*supervisev1.InboxEvent, string) {
		return reply.GetEvent(), reply.GetEvent().GetCursor()
	})
}

// WatchAgent opens the feed of what an agent does.
func (c *Client) WatchAgent(ctx context.Context, request *runtimev1.WatchAgentRequest) (*Feed[*runtimev1.AgentEvent], error) {
	return watch(ctx, c.Runtime.WatchAgent, request, func(reply *runtimev1.WatchAgentResponse) (*runtimev1.AgentEvent, string) {
		return reply.GetEvent(), reply.GetEvent().GetCursor()
	})
}

// WatchAudit opens the feed of audit entries.
func (c *Client) WatchAudit(ctx context.Context, request *auditv1.WatchEntriesRequest) (*Feed[*auditv1.Entry], error) {
	return watch(ctx, c.Audit.WatchEntries, request, func(reply *auditv1.WatchEntriesResponse) (*auditv1.Entry, string) {
		return reply.GetEntry(), era.Cursor(strconv.FormatInt(reply.GetEntry().GetSeq(), 10), reply.GetEntry().GetLogId())
	})
}

// Feed is a stream of events that lasts until its context ends. It misses nothing that happens after it is returned,
// and repeats nothing: when the connection breaks or the server restarts, it resumes from its cursor.
// Opening one waits out an overloaded server. It is for one goroutine.
type Feed[E any] struct {
	ctx     context.Context
	cursor  string
	open    func() error
	receive func() (E, error)
}

func watch[Request Resumable, Reply, E any](
	ctx context.Context,
	call func(context.Context, Request, ...grpc.CallOption) (grpc.ServerStreamingClient[Reply], error),
	request Request,
	unpack func(*Reply) (event E, cursor string),
) (*Feed[E], error) {
	feed := &Feed[E]{ctx: ctx, cursor: request.GetCursor()}
	feed.open = func() error {
		stream, err := call(ctx, resumed(request, feed.cursor))
		if err != nil {
			return err
		}
		// A stream that fails before it starts has no starting point, and gives its error to Recv.
		headers, _ := stream.Header()
		start := headers.Get("reins-cursor")
		if len(start) == 0 {
			if _, err := stream.Recv(); err != nil {
				return err
			}
			return errors.New("the server did not say where the feed starts")
		}
		feed.cursor = start[0]
		feed.receive = func() (E, error) {
			reply, err := stream.Recv()
			event, cursor := unpack(reply)
			if err == nil {
				feed.cursor = cursor
			}
			return event, err
		}
		return nil
	}
	err := feed.open()
	for errors.Is(err, Overloaded) {
		observe(ctx, err)
		if err = pause.For(ctx, pauseAfter(err, longestPause)); err == nil {
			err = feed.open()
			observe(ctx, err)
		}
	}
	if err != nil {
		return nil, err
	}
	return feed, nil
}

// Cursor is where a later feed should start, to go on after the last event that this one gave.
func (f *Feed[E]) Cursor() string { return f.cursor }

// Next waits for an event. An error is final.
func (f *Feed[E]) Next() (E, error) {
	for {
		event, err := f.receive()
		if err == nil {
			return event, nil
		}
		for delay := firstPause; mayPass(err) || errors.Is(err, io.EOF); delay = min(2*delay, longestPause) {
			if err = pause.For(f.ctx, pauseAfter(err, delay)); err == nil {
				err = f.open()
				observe(f.ctx, err)
			}
		}
		if err != nil {
			f.receive = func() (E, error) { return event, err }
			return event, err
		}
	}
}

// Events yields what Next returns, up to and including its error.
func (f *Feed[E]) Events() iter.Seq2[E, error] {
	return func(yield func(E, error) bool) {
		for {
			if event, err := f.Next(); !yield(event, err) || err != nil {
				return
			}
		}
	}
}
