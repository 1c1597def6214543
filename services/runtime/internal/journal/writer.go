package journal

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
)

const maxBatch = 512

// write is one append on its way through the writer.
type write struct {
	ctx     context.Context
	key     Key
	once    *Once
	command Command
	done    chan struct{}

	entry   *runtimev1.Entry
	size    int
	session *runtimev1.SessionState
	err     error
}

// Append runs a command and returns the session as it left it. The command's events are durable when Append
// returns nil. After fault.Unavailable they may or may not have happened.
func (j *Journal) Append(ctx context.Context, key Key, command Command) (*runtimev1.SessionState, error) {
	return j.AppendOnce(ctx, key, nil, command)
}

// AppendOnce is Append for a call that may carry an idempotency key.
func (j *Journal) AppendOnce(ctx context.Context, key Key, once *Once, command Command) (*runtimev1.SessionState, error) {
	w := &write{ctx: ctx, key: key, once: once, command: command, done: make(chan struct{})}
	select {
	case j.queue <- w:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-j.closed:
		return nil, ErrStopping
	}
	// The command shares variables with its caller, so the caller stays until the writer is done with it.
	select {
	case <-w.done:
		return w.session, w.err
	case <-j.closed:
		j.running.Wait()
		return nil, ErrStopping
	}
}

// ErrStopping refuses work that comes once the runtime has begun to stop.
var ErrStopping = fault.New(fault.Unavailable, "the runtime is stopping; try again")

// writeBatches is the group commit: it takes whatever waits and commits once, with no timer.
func (j *Journal) writeBatches(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-j.queue:
			writes := []*write{first}
			for len(writes) < maxBatch && len(j.queue) > 0 {
				writes = append(writes, <-j.queue)
			}
			j.commit(ctx, writes)
		}
	}
}

func (j *Journal) commit(ctx context.Context, writes []*write) {
	began := time.Now()
	b := &batch{
		journal: j, at: timestamppb.New(began),
		sessions: map[Key]*runtimev1.SessionState{}, agents: map[Key]*runtimev1.AgentState{}, changed: map[Key]bool{},
	}
	err := j.db.Write(ctx, func(tx sqldb.Tx) error {
		b.sql = tx
		return b.run(ctx, writes)
	})
	if err == nil {
		j.commitTime.Record(ctx, time.Since(began).Seconds())
		j.announce(b)
	} else {
		j.sessions.Purge()
		j.agents.Purge()
		j.span = openSpan{}
	}
	for _, w := range writes {
		if err != nil {
			w.session, w.err = nil, err
		}
		close(w.done)
	}
}

// announce makes a commit visible, before any of its appends is acknowledged.
func (j *Journal) announce(b *batch) {
	if !j.Shared() {
		for key, session := range b.sessions {
			j.sessions.Add(key, session)
		}
		for key, agent := range b.agents {
			j.agents.Add(key, agent)
		}
	}
	var entries []*runtimev1.Entry
	for _, w := range b.stored {
		entries = append(entries, w.entry)
		j.recent.add(w.entry, w.size, true)
	}
	for _, w := range b.stored {
		j.notify(w.entry, w.session)
	}
	if len(entries) > 0 {
		j.Bus.Publish(bus.JournalTopic, bus.Message{JournalID: j.id, Position: b.head, Entries: entries})
	}
}

// batch is one transaction's worth of appends.
type batch struct {
	journal  *Journal
	sql      sqldb.Tx
	at       *timestamppb.Timestamp
	head     int64
	sessions map[Key]*runtimev1.SessionState
	agents   map[Key]*runtimev1.AgentState
	changed  map[Key]bool
	// stored lists the writes that made an entry, in order.
	stored []*write
}

func (b *batch) run(ctx context.Context, writes []*write) (err error) {
	// Holding this until the commit makes positions dense, and visible in order on every replica.
	b.sql.Serialize()
	for _, w := range writes {
		b.load(w)
	}
	if b.head, err = readHead(ctx, b.sql); err != nil {
		return err
	}
	for _, w := range writes {
		if err := b.append(ctx, w); err != nil {
			return err
		}
	}
	for key := range b.changed {
		if err := b.storeSession(key); err != nil {
			return err
		}
	}
	return nil
}

// append returns only errors that spoil the whole batch.
func (b *batch) append(ctx context.Context, w *write) error {
	before := b.sessions[w.key]
	w.session = before
	if w.err = w.ctx.Err(); w.err != nil {
		return nil //nolint:nilerr // Only this append's caller has left.
	}
	if answered, err := w.once.replay(ctx, b.sql); answered {
		w.err = err
		return nil
	} else if err != nil {
		return err
	}
	tx := &Tx{Key: w.key, Position: b.head + 1, At: b.at, Session: proto.CloneOf(before), Agent: b.agents[w.key.OfAgent()], ctx: ctx, caller: w.ctx, batch: b}
	if w.err = b.runCommand(w.command, tx, before); w.err != nil || tx.err != nil {
		return tx.err
	}
	if len(tx.events) > 0 {
		if w.err = b.store(w, tx, before); w.err != nil {
			return nil //nolint:nilerr // Nothing was written.
		}
	}
	for _, next := range tx.followUps {
		if err := b.followUp(ctx, next); err != nil {
			return err
		}
	}
	return b.remember(w)
}

func (b *batch) followUp(ctx context.Context, w *write) error {
	w.ctx = context.WithoutCancel(w.ctx)
	b.load(w)
	// The query makes the store run the loads that it has put off.
	if _, err := readHead(ctx, b.sql); err != nil {
		return err
	}
	return cmp.Or(b.append(ctx, w), w.err)
}

// runCommand keeps one faulty command from taking down the writer.
func (b *batch) runCommand(command Command, tx *Tx, before *runtimev1.SessionState) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a journal command panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	if err = command(tx); err == nil && len(tx.events) > 0 && b.journal.Settle != nil {
		b.journal.Settle(tx, before)
	}
	return err
}

func (b *batch) store(w *write, tx *Tx, before *runtimev1.SessionState) error {
	if w.key.Session != "" {
		tx.assign(Owner(before), b.journal.Replica)
		tx.Session.Last = tx.Position
		if tx.Session.First == 0 {
			tx.Session.First = tx.Position
		}
	}
	entry := &runtimev1.Entry{
		Position: tx.Position, Tenant: w.key.Tenant, Agent: w.key.Agent, Session: w.key.Session, At: b.at,
		Events: tx.events, Owner: Owner(tx.Session), OpensSession: tx.Session.GetFirst() == tx.Position, Traceparent: traceparent(w.ctx), Era: b.journal.era,
	}
	body, err := proto.Marshal(entry)
	if err != nil {
		return err
	}
	b.head++
	b.sql.Exec(`INSERT INTO entries VALUES ($1, $2, $3)`, tx.Position, tx.Session.GetFirst(), body)
	b.index(tx)
	w.entry, w.size, w.session = entry, len(body), tx.Session
	b.stored = append(b.stored, w)
	if w.key.Session != "" {
		b.sessions[w.key], b.changed[w.key] = tx.Session, true
	}
	return nil
}

func traceparent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier["traceparent"]
}

// AppendEach runs a command on many sessions, sharing commits between them.
func (j *Journal) AppendEach(ctx context.Context, sessions []Keyed[runtimev1.SessionState], command Command) error {
	var appends errgroup.Group
	appends.SetLimit(maxBatch / 4)
	for _, session := range sessions {
		appends.Go(func() error {
			_, err := j.Append(ctx, session.Key, command)
			return err
		})
	}
	return appends.Wait()
}
