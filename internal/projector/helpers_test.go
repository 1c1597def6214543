package projector

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
)

const patience = time.Minute

// rig projects the wanted entries' positions into a table with no key, so that a repeat would show.
type rig struct {
	*testing.T
	db      sqldb.DB
	bus     bus.Bus
	journal *journaltest.Journal

	mu     sync.Mutex
	wanted []int64
}

func newRig(t *testing.T, at sqldb.Location, on bus.Bus) *rig {
	db, err := sqldb.Open(t.Context(), at, sqldb.Schema{Service: "test", Rebuildable: true, Migrations: fstest.MapFS{"0001.sql": {Data: []byte(`
		CREATE TABLE progress (journal TEXT NOT NULL, position INTEGER NOT NULL, stamp INTEGER NOT NULL);
		INSERT INTO progress VALUES ('', 0, 0);
		CREATE TABLE seen (n INTEGER NOT NULL, position INTEGER NOT NULL);`)}}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return &rig{T: t, db: db, bus: on, journal: journaltest.New(on)}
}

func (r *rig) start(db sqldb.DB) (p *Projector, stop func()) {
	p = New(Config{
		Service: "test", DB: db, Bus: r.bus, Runtime: r.journal,
		Wants: func(event *runtimev1.Event) bool { return event.GetParked() != nil },
		Apply: func(_ context.Context, tx sqldb.Tx, _ string, entries []*runtimev1.Entry) error {
			for _, entry := range entries {
				tx.Exec(`INSERT INTO seen SELECT count(*), CAST($1 AS BIGINT) FROM seen`, entry.GetPosition())
			}
			return nil
		},
	})
	return p, journaltest.Run(r, p.Run)
}

func parkEntry() *runtimev1.Entry {
	return &runtimev1.Entry{Events: []*runtimev1.Event{{Kind: &runtimev1.Event_Parked{Parked: &runtimev1.Parked{}}}}}
}

// write commits an entry for each flag, which says whether the projection wants it.
func (r *rig) write(flags ...bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	entries := make([]*runtimev1.Entry, len(flags))
	for i, wanted := range flags {
		if entries[i] = parkEntry(); !wanted {
			entries[i].Events = nil
		}
	}
	r.journal.Append(entries...)
	for i, wanted := range flags {
		if wanted {
			r.wanted = append(r.wanted, entries[i].GetPosition())
		}
	}
}

func (r *rig) seen() []int64 {
	positions, err := sqldb.All(r.Context(), r.db, func(scan sqldb.Scan) (position int64, err error) {
		err = scan(&position)
		return position, err
	}, `SELECT position FROM seen ORDER BY n`)
	require.NoError(r, err)
	return positions
}

// synced checks that a read through a projector sees every write once, in order.
func (r *rig) synced(p *Projector) {
	r.Helper()
	require.NoError(r, p.Sync(r.Context()))
	require.Equal(r, r.wanted, r.seen())
}

// settled waits for every write to be applied with no reader asking.
func (r *rig) settled() {
	r.Helper()
	r.eventually(func() bool { return len(r.seen()) >= len(r.wanted) })
	require.Equal(r, r.wanted, r.seen())
}

func (r *rig) eventually(condition func() bool) {
	r.Helper()
	require.Eventually(r, condition, patience, 2*time.Millisecond)
}

// unruly is a bus that loses, repeats, delays, strips and misattributes messages.
type unruly struct {
	bus.Bus
	mu      sync.Mutex
	random  *rand.Rand
	delayed []func()
}

func (u *unruly) Publish(topic string, message bus.Message) {
	u.mu.Lock()
	defer u.mu.Unlock()
	publish := func() { u.Bus.Publish(topic, message) }
	switch u.random.IntN(10) {
	case 0:
	case 1:
		publish()
		publish()
	case 2, 3:
		u.delayed = append(u.delayed, publish)
	case 4:
		message.Entries = nil
		publish()
	case 5:
		stranger := parkEntry()
		stranger.Position = message.Position + 1
		u.Bus.Publish(topic, bus.Message{JournalID: "j_other", Position: stranger.Position, Entries: []*runtimev1.Entry{stranger}})
		publish()
	default:
		publish()
		if last := len(u.delayed) - 1; last >= 0 {
			u.delayed[last]()
			u.delayed = u.delayed[:last]
		}
	}
}

// dead is a bus that delivers nothing.
type dead struct{ bus.Bus }

func (dead) Publish(string, bus.Message) {}

// usurper believes that it holds the lock, as a leader does that has not noticed losing it.
type usurper struct{ sqldb.DB }

func (usurper) Lead(ctx context.Context, _ string, fn func(context.Context) error) error {
	return fn(ctx)
}

// follower never gets the lock.
type follower struct{ sqldb.DB }

func (follower) Shared() bool { return true }

func (follower) Lead(ctx context.Context, _ string, _ func(context.Context) error) error {
	<-ctx.Done()
	return ctx.Err()
}

// flaky fails every third write, in turn before and after it has committed.
type flaky struct {
	sqldb.DB
	writes atomic.Int64
}

func (f *flaky) Write(ctx context.Context, fn func(sqldb.Tx) error) error {
	lost := errors.New("the connection was lost")
	switch f.writes.Add(1) % 6 {
	case 2:
		return f.DB.Write(ctx, func(tx sqldb.Tx) error { return errors.Join(fn(tx), lost) })
	case 5:
		return errors.Join(f.DB.Write(ctx, fn), lost)
	}
	return f.DB.Write(ctx, fn)
}
