// Package engine runs turns: it gives each runnable turn that this replica owns to its harness, and gates and
// records all that the harness does. A turn that is parked has nothing here.
package engine

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// Config is what an engine needs.
type Config struct {
	Store sqldb.Location
	Dir   datadir.Dir
	Bus   bus.Bus
	// Replica is this process's id, which goes with the folder Dir.
	Replica string
	// Address is where the other replicas reach this one.
	Address    string
	Extensions extension.Set
	// Tenants says what each tenant but the default one may use.
	Tenants map[string]plan.Grants
	// Hidden lists what no agent may read.
	Hidden []string
	// SleepAfter is how long a parked turn keeps its harness's process.
	SleepAfter time.Duration
	// MaxHarnesses bounds the harness processes of this replica.
	MaxHarnesses int
	// DrainFor is how long running tools get to finish when the replica stops.
	DrainFor time.Duration
	Log      *slog.Logger
}

// Engine is one replica's runner of turns.
type Engine struct {
	Config
	Journal *journal.Journal

	tracer      trace.Tracer
	plans       *lru.Cache[int64, *plan.Plan]
	instances   instances
	transcripts *native.Transcripts
	leases      atomic.Pointer[leases]
	renewed     chan struct{}
	seats       seats
	load        load
	alarm       alarm
	lifecycles  lifecycles

	// draining ends when the replica begins to stop, and working when running tools have had their time.
	draining, working context.Context
	drain, halt       context.CancelFunc

	mu      sync.Mutex
	started bool
	drivers map[journal.Key]*driver
	running sync.WaitGroup
}

// driver is the one goroutine that runs a session's turns on this replica, while it has any to run.
type driver struct {
	watch *journal.Watch
	woken bool
}

// Open opens the journal. No turn runs before Run.
func Open(ctx context.Context, config Config) (*Engine, error) {
	e := &Engine{Config: config, tracer: otel.Tracer("reins/runtime"), drivers: map[journal.Key]*driver{}, renewed: make(chan struct{}, 1)}
	e.alarm.earlier = make(chan struct{}, 1)
	e.plans, _ = lru.New[int64, *plan.Plan](2048)
	e.transcripts = native.NewTranscripts()
	e.seats = newSeats(config.MaxHarnesses)
	e.load.here = newTurnPool()
	e.instances.open = map[instanceKey]*instance{}
	e.lifecycles.starting, e.lifecycles.watching = map[journal.Key]*starting{}, map[string]map[feed]context.CancelFunc{}
	e.draining, e.drain = context.WithCancel(context.Background())
	e.working, e.halt = context.WithCancel(context.Background())
	var err error
	e.Journal, err = journal.Open(ctx, journal.Config{Store: config.Store, Bus: config.Bus, Replica: config.Replica, Address: config.Address, Settle: session.Settle, Observe: e.observe, Log: config.Log})
	if err != nil || !e.Journal.Shared() {
		return e, err
	}
	// The lease comes before the first call, which may give this replica a turn.
	if _, err := e.Journal.Renew(ctx, leasePeriod, false); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return e, nil
}

// Run recovers the turns that were running and runs new ones until ctx ends. It then hands them over.
func (e *Engine) Run(ctx context.Context) error {
	e.mu.Lock()
	e.started = true
	e.mu.Unlock()
	// The lease outlasts ctx, since a tool that is finishing still needs its turn.
	leasing, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	var duties sync.WaitGroup
	if e.Journal.Shared() {
		duties.Go(func() { e.keepLease(leasing) })
		duties.Go(func() { e.takeOver(ctx) })
		duties.Go(func() { e.countElsewhere(ctx) })
	}
	duties.Go(func() { e.keepTimers(ctx) })
	duties.Go(func() { e.tidy(ctx) })
	err := e.retry(ctx, func() error { return e.sweep(ctx, &leases{settled: !e.Journal.Shared()}) })
	if err == nil {
		<-ctx.Done()
	}

	e.mu.Lock()
	e.started = false
	e.mu.Unlock()
	e.drain()
	deadline := time.AfterFunc(e.DrainFor, e.halt)
	defer deadline.Stop()
	e.running.Wait()
	release()
	duties.Wait()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// Close ends every agent's processes and closes the journal.
func (e *Engine) Close() error {
	e.drain()
	e.halt()
	e.awaitChores()
	e.instances.closeWhere(func(instanceKey, *instance) bool { return true })
	return e.Journal.Close()
}

func (e *Engine) observe(entry *runtimev1.Entry, session *runtimev1.SessionState) {
	e.alarm.hear(entry)
	if entry.Owner == e.Replica {
		e.wake(journal.KeyOf(entry), entry.Position, session)
	}
	if stopped := journal.First(entry, (*runtimev1.Event).GetAgentStopped); stopped != nil {
		e.chore(func() { e.removeInstance(stopped.Instance) })
	}
	if journal.First(entry, (*runtimev1.Event).GetSessionReset) != nil {
		e.chore(func() { e.forgetConversations(journal.KeyOf(entry)) })
	}
	if relayed := journal.First(entry, (*runtimev1.Event).GetStartRelayed); relayed != nil {
		e.hearRelay(journal.KeyOf(entry), relayed)
	}
	if journal.First(entry, (*runtimev1.Event).GetPlanApplied) != nil {
		e.rewatch(journal.KeyOf(entry))
	}
}

// wake makes sure that a driver looks at a session as it is at a position or later.
func (e *Engine) wake(key journal.Key, position int64, session *runtimev1.SessionState) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.started {
		return // Run's first sweep finds the session.
	}
	d, driven := e.drivers[key]
	if !driven {
		d = &driver{watch: e.Journal.Watch(key)}
		e.drivers[key] = d
		e.load.here.Of(key.Tenant).Add(1)
	}
	d.watch.Offer(position, session)
	d.woken = true
	if !driven {
		e.running.Go(func() { e.drive(key, d) })
	}
}

func (e *Engine) drive(key journal.Key, d *driver) {
	defer d.watch.Close()
	growStack()
	for e.stillWanted(key, d) {
		for e.draining.Err() == nil {
			session, err := d.watch.Session(e.draining)
			if err == nil && journal.Owner(session) != e.Replica {
				break
			}
			if err == nil {
				err = e.runTurn(key, d.watch, session)
			}
			if err != nil && e.draining.Err() == nil {
				e.Log.Warn("a turn is held up and will be tried again", "agent", key.Agent, "session", key.Session, "error", err)
				_ = pause.For(e.draining, time.Second)
			}
		}
	}
}

// stillWanted ends a driver unless it was woken since it last looked.
func (e *Engine) stillWanted(key journal.Key, d *driver) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	wanted := d.woken
	d.woken = false
	if !wanted {
		delete(e.drivers, key)
		e.load.here.Of(key.Tenant).Add(-1)
	}
	return wanted
}
