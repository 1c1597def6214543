//go:build linux

package robustness

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/promise"
)

// watchers follows one of a tenant's feeds in two ways.
type watchers[E any] struct {
	open func(ctx context.Context, via *client.Client, cursor string) (*client.Feed[E], error)

	mu sync.Mutex
	// watches begins with the steady watcher's.
	watches []promise.Watch[E]
}

func inboxWatchers() *watchers[*supervisev1.InboxEvent] {
	return newWatchers(func(ctx context.Context, via *client.Client, cursor string) (*client.Feed[*supervisev1.InboxEvent], error) {
		return via.WatchInbox(ctx, &supervisev1.WatchInboxRequest{Cursor: cursor})
	})
}

func auditWatchers() *watchers[*auditv1.Entry] {
	return newWatchers(func(ctx context.Context, via *client.Client, cursor string) (*client.Feed[*auditv1.Entry], error) {
		return via.WatchAudit(ctx, &auditv1.WatchEntriesRequest{Cursor: cursor})
	})
}

func newWatchers[E any](open func(context.Context, *client.Client, string) (*client.Feed[E], error)) *watchers[E] {
	return &watchers[E]{open: open, watches: []promise.Watch[E]{{After: promise.Beginning}}}
}

// steady never leaves by its own choice, so a stream that silently stalls leaves it short at the end.
func (w *watchers[E]) steady(ctx context.Context, c caller) {
	for ctx.Err() == nil && w.follow(ctx, c, promise.Beginning, 0) == nil {
		c.pause(50 * time.Millisecond)
	}
}

// restless keeps reconnecting: from where it was, or from a cursor that it was given a little earlier.
func (w *watchers[E]) restless(ctx context.Context, c caller) {
	for cursor := promise.Beginning; ctx.Err() == nil; c.pause(c.upTo(100 * time.Millisecond)) {
		w.mu.Lock()
		w.watches = append(w.watches, promise.Watch[E]{After: cursor})
		index := len(w.watches) - 1
		w.mu.Unlock()
		briefly, stop := context.WithTimeout(ctx, c.upTo(time.Second))
		if given := w.follow(briefly, c, cursor, index); len(given) > 0 {
			cursor = pick(c.Rand, given[max(0, len(given)-3):])
		}
		stop()
	}
}

// follow adds to one of the watches until ctx ends, and returns the cursors that it was given.
func (w *watchers[E]) follow(ctx context.Context, c caller, cursor string, index int) (given []string) {
	feed, err := w.open(c.as(ctx, robot), pick(c.Rand, c.gateways), cursor)
	for err == nil {
		var event E
		if event, err = feed.Next(); err == nil {
			given = append(given, feed.Cursor())
			w.mu.Lock()
			w.watches[index].Events = append(w.watches[index].Events, event)
			w.mu.Unlock()
		}
	}
	if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Code != client.Unavailable {
		c.abort("a watcher from cursor %s: %s: %v", cursor, refusal.Code, err)
	}
	return given
}

func (w *watchers[E]) reached(events int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.watches[0].Events) >= events
}
