package projector

import (
	"context"
	"sync"
	"time"

	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/pause"
)

const (
	// syncTimeout outlasts the replacement of a frozen leader.
	syncTimeout = 15 * time.Second
	// overdue is how long a reader waits for the leader's word before it looks for itself.
	overdue = 50 * time.Millisecond
	// watchLease is how long the leader believes that somebody is watching.
	watchLease = 3 * checkEvery
)

// Sync returns once the tables reflect every write that was acknowledged before it was called.
func (p *Projector) Sync(ctx context.Context) error { return p.syncs.join(ctx, p.sync) }

func (p *Projector) sync() error {
	ctx, cancel := context.WithTimeout(p.running, syncTimeout)
	defer cancel()
	at, head, err := p.check(ctx)
	// Only the stored position is believed: the database may have lost a commit that the leader announced.
	for err == nil && at.position < head {
		_, changed := p.changes()
		if at, err = p.stored(ctx); err == nil && at.position < head {
			p.ask(head)
			_ = pause.Unless(ctx, overdue, changed)
			err = p.refused()
		}
	}
	if err != nil && ctx.Err() != nil {
		return fault.New(fault.Unavailable, "the %s service has not caught up with the runtime; try again", p.Service)
	}
	return err
}

// ask tells the leader, wherever it is, of a reader that waits for a position, or of a watcher.
func (p *Projector) ask(position int64) {
	p.want(position)
	if p.DB.Shared() {
		p.Bus.Publish(p.wantedTopic(), bus.Message{JournalID: p.trusted(), Position: position})
	}
}

func (p *Projector) want(position int64) {
	if position > 0 {
		p.news.raise()
		p.hurry.raise()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchedUntil = time.Now().Add(watchLease)
}

func (p *Projector) changes() (int64, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.version, p.changed
}

// Watch calls read at once and then after each change to the tables, until it fails or ctx ends. A query made at one
// version is fresh enough for every call at that version or an earlier one, so watchers can share it.
func (p *Projector) Watch(ctx context.Context, read func(version int64) error) error {
	if p.addWatchers(1) == 1 {
		p.ask(0)
	}
	defer p.addWatchers(-1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.running, cancel)()
	for ctx.Err() == nil {
		version, changed := p.changes()
		if err := p.refused(); err != nil {
			return err
		}
		if err := read(version); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return fault.New(fault.Unavailable, "the stream was closed; resume it from its last cursor")
}

func (p *Projector) addWatchers(n int) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchers += n
	return p.watchers
}

// rounds shares one run of a function among concurrent callers. Unlike singleflight it never gives a caller the
// result of a run that began before the call, which could miss that caller's write.
type rounds struct {
	mu   sync.Mutex
	next *round
	busy bool
}

type round struct {
	done chan struct{}
	err  error
}

func (r *rounds) join(ctx context.Context, run func() error) error {
	r.mu.Lock()
	if r.next == nil {
		r.next = &round{done: make(chan struct{})}
	}
	mine := r.next
	if !r.busy {
		r.busy = true
		go r.drain(run)
	}
	r.mu.Unlock()
	select {
	case <-mine.done:
		return mine.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (r *rounds) drain(run func() error) {
	for {
		r.mu.Lock()
		current := r.next
		r.next, r.busy = nil, current != nil
		r.mu.Unlock()
		if current == nil {
			return
		}
		current.err = run()
		close(current.done)
	}
}
