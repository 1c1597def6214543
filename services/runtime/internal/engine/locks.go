package engine

import (
	"context"
	"sync"
)

// locks are mutexes by key, so that one agent's slow start holds up no other. An unheld one takes no memory.
type locks[K comparable] struct {
	mu   sync.Mutex
	held map[K]chan struct{}
}

func (l *locks[K]) lock(ctx context.Context, key K) (unlock func(), err error) {
	for {
		unlock, freed := l.try(key)
		if unlock != nil {
			return unlock, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// try takes the lock, or else returns a channel that is closed when its holder lets go.
func (l *locks[K]) try(key K) (unlock func(), freed <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if freed, held := l.held[key]; held {
		return nil, freed
	}
	if l.held == nil {
		l.held = map[K]chan struct{}{}
	}
	done := make(chan struct{})
	l.held[key] = done
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.held, key)
		close(done)
	}, nil
}
