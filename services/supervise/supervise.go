// Package supervise is the inbox: it indexes pending actions, streams their changes, and checks decisions before
// the runtime records them.
package supervise

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"go.opentelemetry.io/otel/metric"
	"google.golang.org/grpc"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/projector"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/supervise/internal/outbox"
	"github.com/reins-dev/reins/services/supervise/internal/slackapp"
)

//go:embed migrations
var migrations embed.FS

// Schema describes the service's database.
func Schema() sqldb.Schema {
	return sqldb.Schema{Service: auth.SuperviseService, Migrations: migrations, Rebuildable: true}
}

// Config is what the service needs.
type Config struct {
	Store   sqldb.Location
	Bus     bus.Bus
	Runtime runtimev1.JournalServiceClient
	// Inboxes holds each tenant's policies and notifications.
	Inboxes map[string]Settings
	Log     *slog.Logger
}

// Service is one replica of the inbox.
type Service struct {
	supervisev1.UnimplementedSuperviseServiceServer
	db           sqldb.DB
	runtime      runtimev1.JournalServiceClient
	projector    *projector.Projector
	feed         *tenantlog.Log[storedChange]
	recent       recentParks
	decisionTime metric.Float64Histogram
	log          *slog.Logger
	policies     map[policyKey]policy
	outbox       outbox.Outbox
	slack        map[string]*slackapp.App
}

// Open prepares the service's database. It calls no other service.
func Open(ctx context.Context, config Config) (*Service, error) {
	decisionTime, err := newDecisionTime()
	if err != nil {
		return nil, err
	}
	db, err := sqldb.Open(ctx, config.Store, Schema())
	if err != nil {
		return nil, err
	}
	s := &Service{db: db, runtime: config.Runtime, recent: newRecentParks(), decisionTime: decisionTime, log: cmp.Or(config.Log, slog.Default())}
	s.projector = projector.New(projector.Config{
		Service: auth.SuperviseService, DB: db, Bus: config.Bus, Runtime: config.Runtime, Log: config.Log,
		Wants: changesInbox, Apply: project, Overhear: s.recent.note,
	})
	s.feed = tenantlog.New(s.projector, tenantlog.Format[storedChange]{Cut: cutChange, Decode: readChange})
	s.policies, s.slack, s.outbox = map[policyKey]policy{}, map[string]*slackapp.App{}, outbox.Outbox{DB: db, Follow: s.follow, Log: s.log}
	for tenant, settings := range config.Inboxes {
		if err := s.configure(tenant, settings); err != nil {
			return nil, errors.Join(fmt.Errorf("inboxes.%s.%w", tenant, err), db.Close())
		}
	}
	if err := s.outbox.Open(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Register adds the service to a gRPC server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	supervisev1.RegisterSuperviseServiceServer(server, s)
}

// Run follows the journal until ctx ends, and then ends the open feeds.
func (s *Service) Run(ctx context.Context) error {
	gauges, err := s.measureBacklogs()
	if err != nil {
		return err
	}
	var notifying sync.WaitGroup
	defer notifying.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	notifying.Go(func() { s.outbox.Run(ctx) })
	return errors.Join(s.projector.Run(ctx), gauges.Unregister())
}

// Ready says why the service cannot take calls, if it cannot.
func (s *Service) Ready(ctx context.Context) error { return s.projector.Ready(ctx) }

// Close releases the database, after Run has returned.
func (s *Service) Close() error { return s.db.Close() }
