// Package outbox delivers each tenant's feed to the outside, in order and at least once. The feed is the queue and a
// route's place in it is one row, so a receiver that is down holds up nothing but its own route.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	attemptTime  = 15 * time.Second
	firstDelay   = 250 * time.Millisecond
	longestDelay = 5 * time.Minute
	// longestRetryAfter bounds how long a receiver can ask to be left alone.
	longestRetryAfter = time.Hour
	// giveUpAge keeps one event that a receiver will never take from holding up the rest for ever.
	giveUpAge = 72 * time.Hour
	// saveEvery bounds how many passed-over events are read again after a restart.
	saveEvery = 1000
)

// Event is a change to the inbox, and the agent that it is about.
type Event struct {
	Agent string
	*supervisev1.InboxEvent
}

// PendingID is the action that the event is about.
func (e Event) PendingID() string {
	return cmp.Or(e.GetPendingCreated().GetPending().GetId(), e.GetPendingUpdated().GetPendingId(), e.GetPendingResolved().GetPendingId(),
		e.GetPendingVoted().GetPendingId(), e.GetPendingReminded().GetPendingId(), e.GetPendingEscalated().GetPendingId())
}

// Sink is somewhere that events go.
type Sink interface {
	Wants(Event) bool
	// Deliver is tried again after any error but ErrRefused and ErrGone.
	Deliver(context.Context, Event) error
}

var (
	// ErrRefused marks an event that no retry could deliver.
	ErrRefused = errors.New("the receiver will never take this event")
	// ErrGone marks a receiver that wants no more.
	ErrGone = errors.New("the receiver is gone")
)

// BusyError is a failure after which the receiver has asked for a pause.
type BusyError struct {
	Cause      error
	RetryAfter time.Duration
}

func (e *BusyError) Error() string { return e.Cause.Error() }

// Route takes the events of a tenant's agents, or of some of them, to a sink.
type Route struct {
	Tenant, Name string
	Agents       []string
	Sink         Sink
}

// Outbox runs routes.
type Outbox struct {
	DB sqldb.DB
	// Follow sends a tenant's events after a seq, until it fails.
	Follow func(ctx context.Context, tenant string, after int64, send func(Event) error) error
	Log    *slog.Logger
	routes []Route
}

// Add must come before Open.
func (o *Outbox) Add(route Route) { o.routes = append(o.routes, route) }

// Open starts each new route from now. That is a time and not a seq, since the feed may be behind or being rebuilt.
func (o *Outbox) Open(ctx context.Context) error {
	if len(o.routes) == 0 {
		return nil
	}
	return o.DB.Write(ctx, func(tx sqldb.Tx) error {
		tx.Serialize()
		for _, route := range o.routes {
			tx.Exec(`INSERT INTO routes VALUES ($1, $2, $3, 0) ON CONFLICT (tenant, name) DO NOTHING`, route.Tenant, route.Name, time.Now().UnixMicro())
		}
		return nil
	})
}

// Run delivers, on one replica at a time, until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	for len(o.routes) > 0 && ctx.Err() == nil {
		err := o.DB.Lead(ctx, "outbox", func(ctx context.Context) error {
			var running sync.WaitGroup
			for _, route := range o.routes {
				running.Go(func() { o.keep(ctx, route) })
			}
			running.Wait()
			<-ctx.Done()
			return nil
		})
		if pause.For(ctx, time.Second) == nil {
			o.Log.Warn("notifications are held up", "error", err)
		}
	}
}

func (o *Outbox) keep(ctx context.Context, route Route) {
	log := o.Log.With("tenant", route.Tenant, "route", route.Name)
	for ctx.Err() == nil {
		err := o.send(ctx, route, log)
		if errors.Is(err, ErrGone) {
			log.Error("a route is off until the next start, since its receiver is gone")
			return
		}
		if pause.For(ctx, time.Second) == nil {
			log.Warn("a route is held up", "error", err)
		}
	}
}

func (o *Outbox) send(ctx context.Context, route Route, log *slog.Logger) error {
	var since, seq int64
	if _, err := sqldb.One(ctx, o.DB, []any{&since, &seq}, `SELECT since, seq FROM routes WHERE tenant = $1 AND name = $2`, route.Tenant, route.Name); err != nil {
		return err
	}
	return o.Follow(ctx, route.Tenant, seq, func(event Event) error {
		seq++
		if event.GetAt().AsTime().UnixMicro() >= since && (len(route.Agents) == 0 || slices.Contains(route.Agents, event.Agent)) && route.Sink.Wants(event) {
			if err := insist(ctx, route.Sink, event, log); err != nil {
				return err
			}
		} else if seq%saveEvery != 0 {
			return nil
		}
		// A clean stop does not forget what was delivered.
		saving, cancel := context.WithTimeout(context.WithoutCancel(ctx), attemptTime)
		defer cancel()
		return o.DB.Write(saving, func(tx sqldb.Tx) error {
			tx.Exec(`UPDATE routes SET seq = $3 WHERE tenant = $1 AND name = $2 AND seq < $3`, route.Tenant, route.Name, seq)
			return nil
		})
	})
}

// insist returns nil once an event is delivered or given up.
func insist(ctx context.Context, sink Sink, event Event, log *slog.Logger) error {
	for delay := firstDelay; ; delay = min(2*delay, longestDelay) {
		attempt, cancel := context.WithTimeout(ctx, attemptTime)
		err := sink.Deliver(attempt, event)
		cancel()
		switch {
		case err == nil || ctx.Err() != nil || errors.Is(err, ErrGone):
			return err
		case errors.Is(err, ErrRefused) || time.Since(event.GetAt().AsTime()) > giveUpAge:
			log.Error("a notification was given up", "cursor", event.GetCursor(), "pending", event.PendingID(), "error", err)
			return nil
		}
		wait := delay + rand.N(delay/4)
		if busy, ok := errors.AsType[*BusyError](err); ok {
			wait = max(wait, min(busy.RetryAfter, longestRetryAfter))
		}
		log.Warn("a notification failed and will be sent again", "cursor", event.GetCursor(), "in", wait, "error", err)
		if err := pause.For(ctx, wait); err != nil {
			return err
		}
	}
}
