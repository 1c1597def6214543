package projector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	// The leader rests between commits so that entries gather. A reader cuts the rest short.
	unwatchedRest = 40 * time.Millisecond
	watchedRest   = 4 * time.Millisecond
	// Each commit wakes every watcher, so many watchers hear sooner of fewer commits.
	restPerWatcher = 15 * time.Microsecond

	firstRetry = 20 * time.Millisecond
	lastRetry  = time.Second

	batchBytes = 2 << 20
)

var errOvertaken = errors.New("another leader has moved the position")

// batch is the entries of one transaction.
type batch struct {
	from, to progress
	entries  []*runtimev1.Entry
	bytes    int
}

func (b *batch) full() bool { return b.bytes >= batchBytes }

func (b *batch) add(it item) {
	b.to.position++
	b.to.stamp = it.stamp
	b.bytes += it.size
	if it.entry != nil {
		b.entries = append(b.entries, it.entry)
	}
}

// campaign leads whenever it can. It resigns on any failure, since another replica may be better placed.
func (p *Projector) campaign(ctx context.Context) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		began := time.Now()
		err := p.DB.Lead(ctx, "projector", p.lead)
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > lastRetry {
			retry = firstRetry
		}
		p.Log.Warn("projecting stopped; will try again", "service", p.Service, "error", err)
		_ = pause.For(ctx, retry)
	}
}

func (p *Projector) lead(ctx context.Context) error {
	p.inbox.open()
	defer p.inbox.close()
	if _, _, err := p.check(ctx); err != nil {
		return err
	}
	for {
		if err := p.catchUp(ctx); err != nil {
			return err
		}
		_ = pause.Unless(ctx, p.rest(), p.hurry)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.news:
		}
	}
}

func (p *Projector) rest() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Now().Before(p.watchedUntil) {
		return min(max(watchedRest, time.Duration(p.watchers)*restPerWatcher), unwatchedRest)
	}
	return unwatchedRest
}

// catchUp applies everything that has been heard of. It starts from the stored position and not a remembered
// one, since the database may have lost commits or taken another leader's.
func (p *Projector) catchUp(ctx context.Context) error {
	at, err := p.stored(ctx)
	if err != nil {
		return err
	}
	p.mu.Lock()
	journal, head := p.journal, p.head
	p.mu.Unlock()
	if journal == "" || at.position > 0 && at.journal != journal {
		return errors.New("the journal must be checked again")
	}
	for at.position < head {
		b := &batch{from: at, to: progress{journal, at.position, at.stamp}}
		if err := p.fill(ctx, b, head); err != nil {
			return err
		}
		if err := p.commit(ctx, b); err != nil {
			return err
		}
		at = b.to
		p.advance(at.position)
		p.Bus.Publish(p.appliedTopic(), bus.Message{JournalID: journal, Position: at.position})
		p.inbox.discard(at.position)
	}
	return nil
}

// fill takes entries from the bus while they are the next ones, and the rest from the runtime.
func (p *Projector) fill(ctx context.Context, b *batch, head int64) error {
	if p.inbox.extend(b); b.to.position >= head || b.full() {
		return nil
	}
	entries, err := p.readAfter(ctx, b.to)
	if err != nil {
		return err
	}
	if len(entries) == 0 {
		p.distrust()
		return fmt.Errorf("position %d was announced, but the journal ends at %d", head, b.to.position)
	}
	for _, entry := range entries {
		if entry.GetPosition() != b.to.position+1 {
			return fmt.Errorf("the runtime sent entry %d after entry %d", entry.GetPosition(), b.to.position)
		}
		b.add(p.sift(entry))
	}
	return nil
}

func (p *Projector) distrust() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.journal = ""
}

func (p *Projector) commit(ctx context.Context, b *batch) error {
	var spans []trace.Span
	byTenant := map[string][]*runtimev1.Entry{}
	for _, entry := range b.entries {
		byTenant[entry.GetTenant()] = append(byTenant[entry.GetTenant()], entry)
		if entry.GetTraceparent() != "" {
			spans = append(spans, p.startSpan(ctx, entry))
		}
	}
	err := p.DB.Write(ctx, func(tx sqldb.Tx) error {
		// This row is the fence: it makes leaders take turns, and stops the one that comes second.
		moved, err := sqldb.One(ctx, tx, []any{new(int64)},
			`UPDATE progress SET journal = $1, position = $2, stamp = $3 WHERE position = $4 RETURNING position`,
			b.to.journal, b.to.position, b.to.stamp, b.from.position)
		if err != nil {
			return err
		}
		if !moved {
			return errOvertaken
		}
		for tenant, entries := range byTenant {
			if err := p.Apply(ctx, tx, tenant, entries); err != nil {
				return err
			}
		}
		return nil
	})
	for _, span := range spans {
		if err != nil {
			span.SetStatus(codes.Error, "the batch was not committed")
		}
		span.End()
	}
	return err
}

func (p *Projector) startSpan(ctx context.Context, entry *runtimev1.Entry) trace.Span {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": entry.GetTraceparent()})
	_, span := otel.Tracer(instrumentation).Start(ctx, "process "+bus.JournalTopic, trace.WithSpanKind(trace.SpanKindConsumer),
		trace.WithAttributes(
			attribute.String("messaging.operation.type", "process"),
			attribute.String("messaging.destination.name", bus.JournalTopic),
			attribute.String("messaging.consumer.group.name", p.Service),
			attribute.Int64("reins.journal.position", entry.GetPosition())))
	return span
}
