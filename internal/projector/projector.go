// Package projector keeps a service's tables in step with the runtime's journal: every entry once, in order.
//
// The service's first migration makes the table that holds the position:
//
//	CREATE TABLE progress (journal TEXT NOT NULL, position INTEGER NOT NULL, stamp INTEGER NOT NULL);
//	INSERT INTO progress VALUES ('', 0, 0);
package projector

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
)

const instrumentation = "github.com/reins-dev/reins/internal/projector"

// Config describes one service's projection.
type Config struct {
	// Service names the lock, the bus topics and the telemetry.
	Service string
	DB      sqldb.DB
	Bus     bus.Bus
	Runtime runtimev1.JournalServiceClient
	Log     *slog.Logger
	// Wants picks the events that Apply needs. An entry with none of them is skipped.
	Wants func(*runtimev1.Event) bool
	// Apply writes one tenant's entries, which are in order, and must not change them. The transaction may
	// still fail, so Apply keeps nothing in memory.
	Apply func(ctx context.Context, tx sqldb.Tx, tenant string, entries []*runtimev1.Entry) error
	// Overhear, if set, sees on every replica the entries that the bus happens to bring. It must not block.
	Overhear func(*runtimev1.Entry)
	// WritesAside says that the service also calls WriteAside.
	WritesAside bool
}

// Projector is one replica's part in a projection. Every replica follows the progress, and one leads.
type Projector struct {
	Config
	// running ends when Run returns.
	running context.Context
	stop    context.CancelFunc
	inbox   inbox
	syncs   rounds
	// news tells the leader that there is work, and hurry that a reader waits for it.
	news, hurry signal

	mu sync.Mutex
	// journal is the runtime's journal, once it has been checked against what is stored.
	journal string
	// refusal says why the runtime's journal is not followed.
	refusal error
	// head is the latest position heard of, and applied the latest that the tables are known to reflect.
	head, applied int64
	// version counts the times that changed has been closed, from 1.
	version int64
	changed chan struct{}
	// heard is whether the bus has brought anything since the last check.
	heard bool
	// deaf is whether the journal has moved without the bus saying so.
	deaf         bool
	watchers     int
	watchedUntil time.Time
}

// New returns a projector that does nothing until it is run.
func New(config Config) *Projector {
	if config.Log == nil {
		config.Log = slog.New(slog.DiscardHandler)
	}
	p := &Projector{Config: config, news: newSignal(), hurry: newSignal(), version: 1, changed: make(chan struct{})}
	p.running, p.stop = context.WithCancel(context.Background())
	return p
}

// Run projects until ctx ends, through any outage. It is called once.
func (p *Projector) Run(ctx context.Context) error {
	defer p.stop()
	lag, err := p.measureLag()
	if err != nil {
		return err
	}
	var duties sync.WaitGroup
	entries := p.Bus.Subscribe(ctx, bus.JournalTopic)
	applied := p.Bus.Subscribe(ctx, p.appliedTopic())
	wanted := p.Bus.Subscribe(ctx, p.wantedTopic())
	duties.Go(func() { p.listen(ctx, entries, applied, wanted) })
	duties.Go(func() { p.monitor(ctx) })
	duties.Go(func() { p.campaign(ctx) })
	duties.Wait()
	return lag.Unregister()
}

// Ready fails while the database is away or the journal is refused.
func (p *Projector) Ready(ctx context.Context) error {
	if _, err := p.stored(ctx); err != nil {
		return err
	}
	return p.refused()
}

// appliedTopic carries the leader's commits.
func (p *Projector) appliedTopic() string { return p.Service + ".applied" }

// wantedTopic carries the positions that readers wait for. Position 0 says that somebody is watching.
func (p *Projector) wantedTopic() string { return p.Service + ".wanted" }

func (p *Projector) listen(ctx context.Context, entries, applied, wanted <-chan bus.Message) {
	for {
		select {
		case <-ctx.Done():
			return
		case message := <-entries:
			if p.hear(message) {
				p.receive(message)
			}
		case message := <-applied:
			if message.Position == asidePosition {
				p.stir()
			} else if p.hear(message) {
				p.advance(message.Position)
			}
		case message := <-wanted:
			if p.hear(message) {
				p.want(message.Position)
			}
		}
	}
}

// hear notes a message's position, and reports whether it is about this journal.
func (p *Projector) hear(message bus.Message) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.journal == "" || message.JournalID != p.journal {
		return false
	}
	p.head = max(p.head, message.Position)
	return true
}

func (p *Projector) receive(message bus.Message) {
	p.mu.Lock()
	p.heard, p.deaf = true, false
	p.mu.Unlock()
	// A message without its entries may hide anything.
	matters := len(message.Entries) == 0
	for _, entry := range message.Entries {
		if p.Overhear != nil {
			p.Overhear(entry)
		}
		item := p.sift(entry)
		matters = matters || item.entry != nil
		p.inbox.put(entry.GetPosition(), item)
	}
	if matters {
		p.news.raise()
	}
}

// advance records what the tables reflect, and wakes whoever waits. The position falls if commits were lost.
func (p *Projector) advance(position int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if position != p.applied {
		p.applied = position
		p.wake()
	}
}

func (p *Projector) wake() {
	p.version++
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Projector) refused() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.refusal
}

func (p *Projector) measureLag() (metric.Registration, error) {
	meter := otel.Meter(instrumentation)
	lag, err := meter.Int64ObservableGauge("reins.consumer.lag", metric.WithUnit("{entry}"),
		metric.WithDescription("Journal entries that the service has yet to apply."))
	if err != nil {
		return nil, err
	}
	consumer := metric.WithAttributes(attribute.String("consumer", p.Service))
	return meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		p.mu.Lock()
		defer p.mu.Unlock()
		observer.ObserveInt64(lag, max(0, p.head-p.applied), consumer)
		return nil
	}, lag)
}

// FromRuntime is what a service's caller is told of a failed call to the runtime. A refusal of the service's own
// credential is no fault of that caller's.
func FromRuntime(err error) error {
	if err == nil {
		return nil
	}
	received := fault.From(err)
	if received.Code == fault.Unavailable && !fault.Explained(err) || received.Code == fault.Unauthorized || received.Code == fault.Forbidden {
		return fault.Retry("the runtime", err)
	}
	return received
}
