package journal

import (
	"context"
	"sync"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// topics holds what is being watched right now, so a session that no one watches costs nothing.
type topics struct {
	mu   sync.Mutex
	open map[Key]*topic
}

type topic struct {
	watchers int
	changed  chan struct{}
	// session is current if it has reached heard, the position of the last entry that this replica knows of.
	session *runtimev1.SessionState
	heard   int64
}

// Watch wakes its holder when an entry about its key is appended on any replica.
type Watch struct {
	journal *Journal
	key     Key
	topic   *topic
}

// PendingKey is the key to watch for the end of one action.
func PendingKey(tenant, id string) Key { return Key{Tenant: tenant, Session: id} }

// Watch starts to watch a session, an agent with all its sessions, or a PendingKey. It must be closed.
func (j *Journal) Watch(key Key) *Watch {
	j.topics.mu.Lock()
	defer j.topics.mu.Unlock()
	if j.topics.open == nil {
		j.topics.open = map[Key]*topic{}
	}
	t := j.topics.open[key]
	if t == nil {
		t = &topic{}
		j.topics.open[key] = t
	}
	t.watchers++
	return &Watch{j, key, t}
}

// Close ends the watch.
func (w *Watch) Close() {
	w.journal.topics.mu.Lock()
	defer w.journal.topics.mu.Unlock()
	if w.topic.watchers--; w.topic.watchers == 0 {
		delete(w.journal.topics.open, w.key)
	}
}

// Changed returns a channel that the next entry closes. Take it before reading, and no change is missed.
func (w *Watch) Changed() <-chan struct{} {
	w.journal.topics.mu.Lock()
	defer w.journal.topics.mu.Unlock()
	if w.topic.changed == nil {
		w.topic.changed = make(chan struct{})
	}
	return w.topic.changed
}

// Session returns the watched session as far as this replica has heard. It reads the store only if it must.
func (w *Watch) Session(ctx context.Context) (*runtimev1.SessionState, error) {
	w.journal.topics.mu.Lock()
	session, heard := w.topic.session, w.topic.heard
	w.journal.topics.mu.Unlock()
	if session != nil && session.Last >= heard {
		return session, nil
	}
	return w.Reread(ctx)
}

// Reread returns the watched session with every append that any replica has acknowledged.
func (w *Watch) Reread(ctx context.Context) (*runtimev1.SessionState, error) {
	session, err := w.journal.Session(ctx, w.key)
	if err == nil {
		w.Offer(session.Last, session)
	}
	return session, err
}

// Offer tells the watch of a position that its session has reached, and of the state there if that is at hand.
func (w *Watch) Offer(position int64, session *runtimev1.SessionState) {
	w.journal.topics.mu.Lock()
	defer w.journal.topics.mu.Unlock()
	w.topic.advance(position, session)
}

func (t *topic) advance(position int64, session *runtimev1.SessionState) {
	if t == nil {
		return
	}
	if session != nil && (t.session == nil || session.Last > t.session.Last) {
		t.session = session
	}
	if position > t.heard {
		t.heard = position
		if t.changed != nil {
			close(t.changed)
			t.changed = nil
		}
	}
}

func (j *Journal) notify(entry *runtimev1.Entry, session *runtimev1.SessionState) {
	key := KeyOf(entry)
	j.topics.mu.Lock()
	j.topics.open[key].advance(entry.Position, session)
	j.topics.open[key.OfAgent()].advance(entry.Position, nil)
	for _, event := range entry.Events {
		if resolved := event.GetResolved(); resolved != nil {
			j.topics.open[PendingKey(key.Tenant, resolved.PendingId)].advance(entry.Position, nil)
		}
	}
	j.topics.mu.Unlock()
	j.Observe(entry, session)
}
