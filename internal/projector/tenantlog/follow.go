package tenantlog

import (
	"context"
	"slices"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
)

// A tail keeps this much for watchers that are a little behind. Those further behind read for themselves.
const (
	tailRuns  = 256
	tailBytes = 512 << 10
)

// tail is the latest records of a tenant that has watchers, read once for all of them.
type tail[T any] struct {
	watchers int // Guarded by the log's mutex.
	// reading is a mutex that a watcher can stop waiting for. Its holder may replace latest.
	reading chan struct{}
	latest  atomic.Pointer[window[T]]
}

// window never changes, so watchers look into it without a lock.
type window[T any] struct {
	runs  []run[T]
	bytes int
	last  int64
	// complete is the version of the tables at which last was the log's head.
	complete int64
}

// Follow sends a tenant's records from a cursor on, until the stream ends. An empty cursor means from now. The
// header goes out once the start is fixed. Watchers share the records, so send must not change them.
func (l *Log[T]) Follow(stream grpc.ServerStream, tenant, cursor string, send func(T) error) error {
	ctx := stream.Context()
	at, err := l.SyncedHead(ctx, tenant)
	if err != nil {
		return err
	}
	if cursor == "" {
		cursor, err = l.CursorAt(ctx, tenant, at)
	} else {
		at, err = l.ParseCursor(ctx, tenant, cursor, at)
	}
	if err != nil {
		return err
	}
	if err := stream.SendHeader(metadata.Pairs("reins-cursor", cursor)); err != nil {
		return err
	}
	return l.After(ctx, tenant, at, send)
}

// After is Follow from a seq, until ctx ends or send fails.
func (l *Log[T]) After(ctx context.Context, tenant string, at int64, send func(T) error) error {
	shared := l.join(tenant, at)
	defer l.leave(tenant)
	return l.source.Watch(ctx, func(version int64) error {
		for {
			items, err := l.next(ctx, tenant, shared, at, version)
			if err != nil || len(items) == 0 {
				return err
			}
			for _, item := range items {
				// The stream's own context outlives a revoked token.
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := send(item); err != nil {
					return err
				}
			}
			at += int64(len(items))
		}
	})
}

func (l *Log[T]) join(tenant string, at int64) *tail[T] {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tails[tenant] == nil {
		l.tails[tenant] = &tail[T]{reading: make(chan struct{}, 1)}
		l.tails[tenant].latest.Store(&window[T]{last: at})
	}
	l.tails[tenant].watchers++
	return l.tails[tenant]
}

func (l *Log[T]) leave(tenant string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tails[tenant].watchers--; l.tails[tenant].watchers == 0 {
		delete(l.tails, tenant)
	}
}

// next returns some of the records after a seq, or none if that is the head.
func (l *Log[T]) next(ctx context.Context, tenant string, t *tail[T], after, version int64) ([]T, error) {
	shared := t.latest.Load()
	if !shared.answers(after, version) {
		var err error
		if shared, err = l.extend(ctx, tenant, t, after, version); err != nil {
			return nil, err
		}
	}
	if items := shared.held(after); items != nil || after >= shared.last {
		return items, nil
	}
	own, err := l.read(ctx, tenant, after)
	return own.items, err
}

// extend reads on from a seq, unless another watcher has done so meanwhile.
func (l *Log[T]) extend(ctx context.Context, tenant string, t *tail[T], after, version int64) (*window[T], error) {
	select {
	case t.reading <- struct{}{}:
		defer func() { <-t.reading }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if shared := t.latest.Load(); shared.answers(after, version) {
		return shared, nil
	}
	read, err := l.read(ctx, tenant, after)
	if err != nil {
		return nil, err
	}
	shared := t.latest.Load().with(read, version)
	t.latest.Store(shared)
	return shared, nil
}

// answers reports whether the window knows if anything follows a seq.
func (w *window[T]) answers(after, version int64) bool {
	return after < w.last || after == w.last && w.complete >= version
}

func (w *window[T]) held(after int64) []T {
	for _, r := range slices.Backward(w.runs) {
		if r.last() <= after {
			break
		}
		if r.after <= after {
			return r.items[after-r.after:]
		}
	}
	return nil
}

func (w *window[T]) with(r run[T], version int64) *window[T] {
	next := &window[T]{runs: w.runs, bytes: w.bytes, last: r.last()}
	if r.final {
		next.complete = version
	}
	if len(r.items) == 0 {
		return next
	}
	for len(next.runs) > 0 && (len(next.runs) == tailRuns || next.bytes+r.bytes > tailBytes) {
		next.runs, next.bytes = next.runs[1:], next.bytes-next.runs[0].bytes
	}
	next.runs, next.bytes = slices.Concat(next.runs, []run[T]{r}), next.bytes+r.bytes
	return next
}
