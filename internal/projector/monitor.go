package projector

import (
	"context"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	checkEvery = time.Second
	// deafCheckEvery replaces checkEvery while the bus is failing to bring news.
	deafCheckEvery = 50 * time.Millisecond
	// callTimeout bounds a call to a runtime or a database that has stopped answering.
	callTimeout = 10 * time.Second
)

// progress is how far the tables have got, and in which journal.
type progress struct {
	journal  string
	position int64
	stamp    int64
}

func (p *Projector) stored(ctx context.Context) (at progress, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err = sqldb.One(ctx, p.DB, []any{&at.journal, &at.position, &at.stamp}, `SELECT journal, position, stamp FROM progress`)
	return at, err
}

// monitor makes up for whatever the bus loses, on every replica.
func (p *Projector) monitor(ctx context.Context) {
	var previous int64
	for failing := false; ctx.Err() == nil; {
		at, head, err := p.check(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			p.Log.Warn("cannot check the journal; will keep trying", "service", p.Service, "error", err)
		}
		failing = err != nil

		p.mu.Lock()
		if !failing {
			p.deaf = p.deaf || !p.heard && previous > 0 && head > previous
			p.heard, previous = false, head
		}
		watched := p.watchers > 0
		p.mu.Unlock()

		if watched {
			p.ask(0)
			if p.WritesAside && p.DB.Shared() {
				p.stir()
			}
		}
		if !failing && at.position < head {
			p.news.raise()
		}
		_ = pause.For(ctx, p.interval())
	}
}

func (p *Projector) interval() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.deaf && p.journal != "" {
		return deafCheckEvery
	}
	return checkEvery
}

// check compares the tables with the runtime's journal. After any failure the bus is ignored until a check has
// shown that this is still the same journal, since an outage is when a restore happens.
func (p *Projector) check(ctx context.Context) (progress, int64, error) {
	at, head, err := p.compare(ctx)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.journal = ""
		return at, 0, err
	}
	if p.journal == "" {
		p.head = 0
	}
	p.Bus.SetKey(head.GetBusKey())
	p.journal, p.refusal, p.head = head.GetJournalId(), nil, max(p.head, head.GetPosition())
	if at.position != p.applied {
		p.applied = at.position
		p.wake()
	}
	return at, head.GetPosition(), nil
}

func (p *Projector) compare(ctx context.Context) (progress, *runtimev1.GetHeadResponse, error) {
	// The position is read first, so that it cannot have passed the head honestly.
	at, err := p.stored(ctx)
	if err != nil {
		return at, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	head, err := p.Runtime.GetHead(ctx, &runtimev1.GetHeadRequest{})
	switch {
	case err != nil:
		return at, nil, FromRuntime(err)
	case at.position == 0:
		return at, head, nil
	case head.GetJournalId() != at.journal:
		return at, nil, p.refuse("it is journal %s, and the tables were made from journal %s", head.GetJournalId(), at.journal)
	case head.GetPosition() < at.position:
		return at, nil, p.refuse("it ends at position %d, and the tables have reached %d", head.GetPosition(), at.position)
	case p.trusted() == at.journal:
		return at, head, nil
	}
	_, err = p.readAfter(ctx, at)
	return at, head, err
}

// readAfter returns the entries that follow a position, having made sure that they continue the same history.
func (p *Projector) readAfter(ctx context.Context, at progress) ([]*runtimev1.Entry, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := p.Runtime.ReadJournal(ctx, &runtimev1.ReadJournalRequest{After: max(0, at.position-1)})
	entries := reply.GetEntries()
	switch {
	case err != nil || at.position == 0:
		return entries, FromRuntime(err)
	case len(entries) == 0 || stamp(entries[0]) != at.stamp:
		return nil, p.refuse("its entry %d is not the one that was applied", at.position)
	case len(entries) > 1:
		return entries[1:], nil
	}
	// The repeated entry may have filled the reply.
	reply, err = p.Runtime.ReadJournal(ctx, &runtimev1.ReadJournalRequest{After: at.position})
	return reply.GetEntries(), FromRuntime(err)
}

func (p *Projector) trusted() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.journal
}

func (p *Projector) refuse(format string, args ...any) error {
	// The positions count every tenant's entries, so they are for the log alone.
	refusal := &fault.Error{
		Code: fault.Unavailable,
		Message: "the " + p.Service + " service refuses the runtime's journal, which is not the one that its database was made from: " +
			"restore both from one backup, or move the " + p.Service + " database aside to start it afresh",
		Cause: fault.New(fault.Unavailable, format, args...),
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.refusal == nil {
		p.Log.Error("the journal is refused", "service", p.Service, "error", refusal)
		p.wake()
	}
	p.journal, p.refusal = "", refusal
	return refusal
}
