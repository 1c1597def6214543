package tenantlog

import (
	"context"
	"slices"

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

	// lock is a mutex that a watcher can stop waiting for.
	lock  chan struct{}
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
		l.tails[tenant] = &tail[T]{lock: make(chan struct{}, 1), last: at}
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
	select {
	case t.lock <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if after < t.last {
		items := t.held(after)
		<-t.lock
		if items != nil {
			return items, nil
		}
		own, err := l.read(ctx, tenant, after)
		return own.items, err
	}
	defer func() { <-t.lock }()
	if after == t.last && t.complete >= version {
		return nil, nil
	}
	latest, err := l.read(ctx, tenant, after)
	if err != nil {
		return nil, err
	}
	t.add(latest, version)
	return latest.items, nil
}

func (t *tail[T]) held(after int64) []T {
	for _, r := range slices.Backward(t.runs) {
		if r.after <= after && after < r.last() {
			return r.items[after-r.after:]
		}
	}
	return nil
}

func (t *tail[T]) add(r run[T], version int64) {
	t.last, t.complete = r.last(), 0
	if r.final {
		t.complete = version
	}
	if len(r.items) == 0 {
		return
	}
	for len(t.runs) > 0 && (len(t.runs) == tailRuns || t.bytes+r.bytes > tailBytes) {
		t.bytes -= t.runs[0].bytes
		t.runs = slices.Delete(t.runs, 0, 1)
	}
	t.runs, t.bytes = append(t.runs, r), t.bytes+r.bytes
}
