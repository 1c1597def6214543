// Package runtime is the service that owns the truth: agents, their turns, asks and tokens, in one journal.
package runtime

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/admission"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/internal/engine"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/oidc"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// ReplicaFile, in the data folder, holds the replica's id. An empty disk is therefore a new replica.
const ReplicaFile = "replica.id"

// The defaults for harnesses that are processes, each of which takes 150 to 600 MB.
const (
	DefaultSleepAfter   = 30 * time.Minute
	DefaultMaxHarnesses = 16
)

// Config is what the runtime needs.
type Config struct {
	Store sqldb.Location
	// Dir holds the agents' files. The caller holds its lock.
	Dir datadir.Dir
	Bus bus.Bus
	// AdminToken becomes the server's first token, and revokes an earlier one. If it is empty and there is no
	// first token yet, one is made and written to Dir.
	AdminToken string
	// Tenants says what each tenant but the default one may use.
	Tenants map[string]plan.Grants
	// Hidden lists what no agent may read, besides Dir.
	Hidden []string
	// Extensions is what a program that embeds Reins adds for plans to name.
	Extensions extension.Set
	// Address is where the other replicas reach this one, and Dial connects to one of them.
	Address string
	Dial    func(address string) (Peer, error)
	// OIDC is where people sign in to the page. It may be nil.
	OIDC *oidc.Provider
	// OnRevoke is called when a token has been revoked through this replica.
	OnRevoke func()
	// SleepAfter is how long a parked turn keeps its harness's process: DefaultSleepAfter by default.
	SleepAfter time.Duration
	// MaxHarnesses bounds the harness processes that run at once: DefaultMaxHarnesses by default.
	MaxHarnesses int
	// DrainFor is how long running tools get to finish when Run's context ends: 20 seconds by default.
	DrainFor time.Duration
	Log      *slog.Logger
}

// Service implements RuntimeService and JournalService.
type Service struct {
	runtimev1.UnsafeRuntimeServiceServer
	runtimev1.UnsafeJournalServiceServer
	runtimev1.UnsafeSignInServiceServer

	engine   *engine.Engine
	journal  *journal.Journal
	onRevoke func()
	dial     func(address string) (Peer, error)
	oidc     *oidc.Provider
	newWork  admission.Turnstile
}

// Open opens the store. It serves calls at once, and runs turns once Run is called.
func Open(ctx context.Context, config Config) (*Service, error) {
	dir, err := filepath.Abs(string(config.Dir))
	if err := cmp.Or(err, config.Extensions.Check()); err != nil {
		return nil, err
	}
	replica, err := replicaID(config.Dir)
	if err != nil {
		return nil, err
	}
	e, err := engine.Open(ctx, engine.Config{
		Store: config.Store, Dir: datadir.Dir(dir), Bus: config.Bus, Replica: replica, Tenants: config.Tenants,
		Address: config.Address, Extensions: config.Extensions,
		Hidden: append([]string{dir}, config.Hidden...), Log: cmp.Or(config.Log, slog.Default()),
		SleepAfter: cmp.Or(config.SleepAfter, DefaultSleepAfter), MaxHarnesses: cmp.Or(config.MaxHarnesses, DefaultMaxHarnesses),
		DrainFor: cmp.Or(config.DrainFor, 20*time.Second),
	})
	if err != nil {
		return nil, err
	}
	s := &Service{engine: e, journal: e.Journal, onRevoke: config.OnRevoke, dial: config.Dial, oidc: config.OIDC}
	if err := s.ensureRootToken(ctx, config.Dir, config.AdminToken); err != nil {
		return nil, errors.Join(err, e.Close())
	}
	return s, nil
}

func replicaID(dir datadir.Dir) (string, error) {
	id, err := dir.Read(ReplicaFile)
	if errors.Is(err, fs.ErrNotExist) {
		id = ids.New("r")
		err = dir.Write(ReplicaFile, id)
	}
	return id, err
}

// Register adds the services to a gRPC server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	runtimev1.RegisterRuntimeServiceServer(server, s)
	runtimev1.RegisterJournalServiceServer(server, s)
	runtimev1.RegisterSignInServiceServer(server, s)
}

// Run runs turns until ctx ends, then lets running tools finish and hands its turns to other replicas.
func (s *Service) Run(ctx context.Context) error { return s.engine.Run(ctx) }

// Ready reports whether the store answers.
func (s *Service) Ready(ctx context.Context) error {
	_, err := s.journal.Head(ctx)
	return err
}

// Close ends every agent's processes and closes the store.
func (s *Service) Close() error { return s.engine.Close() }

// appendOnce runs a caller's command. reply is what the command fills in, and what a retry with the same
// idempotency key gets instead of running it.
func (s *Service) appendOnce(ctx context.Context, key journal.Key, request, reply proto.Message, command journal.Command) error {
	once, err := onceFor(ctx, request, reply)
	if err == nil {
		_, err = s.journal.AppendOnce(ctx, key, once, command)
	}
	return err
}

// appendNew is appendOnce for a new turn or ask, which gives way to decisions.
func (s *Service) appendNew(ctx context.Context, key journal.Key, request, reply proto.Message, command journal.Command) error {
	return s.newWork.Pass(ctx, key.Tenant, func() error { return s.appendOnce(ctx, key, request, reply, command) })
}

// actOnce is appendOnce for an action that takes several appends, and that does no harm when a retry
// overtakes it.
func (s *Service) actOnce(ctx context.Context, request, reply proto.Message, act func() error) error {
	once, answered, err := s.replay(ctx, request, reply)
	if answered || err != nil {
		return err
	}
	if err = act(); err == nil && once != nil {
		_, err = s.journal.AppendOnce(ctx, journal.Key{}, once, func(*journal.Tx) error { return nil })
	}
	return err
}

// replay fills in the reply of a call whose idempotency key has been used.
func (s *Service) replay(ctx context.Context, request, reply proto.Message) (once *journal.Once, answered bool, err error) {
	if once, err = onceFor(ctx, request, reply); err == nil {
		answered, err = s.journal.Replay(ctx, once)
	}
	return once, answered, err
}

func onceFor(ctx context.Context, request, reply proto.Message) (*journal.Once, error) {
	caller := auth.From(ctx)
	return journal.NewOnce(caller.GetTenant(), caller.GetName(), auth.IdempotencyKey(ctx), request, reply)
}

func agentKey(ctx context.Context, request interface{ GetAgent() string }) (journal.Key, error) {
	return journal.Key{Tenant: auth.From(ctx).GetTenant(), Agent: request.GetAgent()}, limits.RequiredName("agent", request.GetAgent())
}

type sessionRequest interface {
	GetAgent() string
	GetSession() string
}

func sessionKey(ctx context.Context, request sessionRequest) (journal.Key, error) {
	key, err := agentKey(ctx, request)
	key.Session = request.GetSession()
	return key, cmp.Or(err, limits.RequiredName("session", key.Session))
}

func callerName(ctx context.Context) string { return auth.From(ctx).GetName() }
