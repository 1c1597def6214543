// Package journal stores the runtime's truth: one dense sequence of entries, and the state derived from it.
// Every change is a command that runs inside the one writer, so races are settled in one place.
package journal

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"embed"
	"errors"
	"log/slog"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/sqldb"
)

//go:embed migrations
var migrations embed.FS

// Schema describes the runtime's database.
func Schema() sqldb.Schema { return sqldb.Schema{Service: "runtime", Migrations: migrations} }

// Key names a session. Without a Session it names an agent, and without an Agent a tenant.
type Key struct{ Tenant, Agent, Session string }

// KeyOf returns what an entry is about.
func KeyOf(entry *runtimev1.Entry) Key {
	return Key{entry.GetTenant(), entry.GetAgent(), entry.GetSession()}
}

// OfAgent returns the key of a session's agent.
func (k Key) OfAgent() Key { return Key{Tenant: k.Tenant, Agent: k.Agent} }

// Config is what a journal needs.
type Config struct {
	Store sqldb.Location
	Bus   bus.Bus
	// Replica is this process's id. Turns that a command makes runnable are assigned to it where they can be.
	Replica string
	// Settle, if set, runs after each command that changed a session, given the session as it was before.
	Settle func(tx *Tx, before *runtimev1.SessionState)
	// Address is where the other replicas reach this one.
	Address string
	// Observe is told of every entry, from any replica, at least once. The session's state comes with it when
	// it is at hand. Observe must not block.
	Observe func(*runtimev1.Entry, *runtimev1.SessionState)
	Log     *slog.Logger
}

const cachedStates = 2048

// Journal is safe for concurrent use. What it returns is shared, and must not be changed.
type Journal struct {
	Config
	db sqldb.DB
	id string
	// secret seals cursors.
	secret string
	era    string
	busKey []byte

	queue      chan *write
	commitTime metric.Float64Histogram
	recent     recentEntries
	topics     topics
	span       openSpan
	// These stay empty when other replicas write too.
	sessions *lru.Cache[Key, *runtimev1.SessionState]
	agents   *lru.Cache[Key, *runtimev1.AgentState]

	closed  <-chan struct{}
	close   context.CancelFunc
	running sync.WaitGroup
}

// Open opens the journal and starts its writer.
func Open(ctx context.Context, config Config) (*Journal, error) {
	db, err := sqldb.Open(ctx, config.Store, Schema())
	if err != nil {
		return nil, err
	}
	return openOn(ctx, db, config)
}

func openOn(ctx context.Context, db sqldb.DB, config Config) (*Journal, error) {
	j := &Journal{Config: config, db: db, queue: make(chan *write, maxBatch)}
	j.sessions, _ = lru.New[Key, *runtimev1.SessionState](cachedStates)
	j.agents, _ = lru.New[Key, *runtimev1.AgentState](cachedStates)
	j.commitTime, _ = otel.Meter("reins/runtime").Float64Histogram("reins.journal.commit.duration",
		metric.WithUnit("s"), metric.WithDescription("How long one group commit of the journal takes."),
		metric.WithExplicitBucketBoundaries(.0005, .001, .0025, .005, .01, .025, .05, .1, .25, 1, 5))
	var head int64
	err := db.Write(ctx, func(tx sqldb.Tx) (err error) {
		head, err = j.identify(ctx, tx)
		return err
	})
	if err == nil {
		j.era, err = j.EraAt(ctx, head)
	}
	if err == nil {
		// The era is part of it, so that what a restore undid cannot be played again.
		j.busKey, err = hkdf.Key(sha256.New, []byte(j.secret), nil, "bus "+j.era, sha256.Size)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	j.closed, j.close = life.Done(), stop
	j.running.Go(func() { j.writeBatches(life) })
	j.running.Go(func() { j.prune(life) })
	if db.Shared() {
		j.Bus.SetKey(j.busKey)
		messages := j.Bus.Subscribe(life, bus.JournalTopic)
		j.running.Go(func() { j.follow(life, messages, head) })
	}
	return j, nil
}

func (j *Journal) identify(ctx context.Context, tx sqldb.Tx) (head int64, err error) {
	tx.Serialize()
	found, err := sqldb.One(ctx, tx, []any{&j.id, &j.secret}, `SELECT id, secret FROM identity`)
	if err != nil {
		return 0, err
	}
	if !found {
		j.id, j.secret = ids.New("j"), rand.Text()
		tx.Exec(`INSERT INTO identity VALUES ($1, $2)`, j.id, j.secret)
	}
	return readHead(ctx, tx)
}

// ID tells this journal from any other.
func (j *Journal) ID() string { return j.id }

// BusKey seals what the services say of this journal on the bus.
func (j *Journal) BusKey() []byte { return j.busKey }

// Shared reports whether other replicas write to the journal too.
func (j *Journal) Shared() bool { return j.db.Shared() }

// Close fails the appends that still wait.
func (j *Journal) Close() error {
	j.close()
	j.running.Wait()
	return j.db.Close()
}
