// Package audit keeps each tenant's append-only log of who asked for what, who allowed it, and what ran.
package audit

import (
	"context"
	"embed"
	"errors"
	"log/slog"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/projector"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
	"github.com/reins-dev/reins/internal/sqldb"
)

//go:embed migrations
var migrations embed.FS

// Schema describes the service's database. The log is primary data, so every commit is synced.
func Schema() sqldb.Schema { return sqldb.Schema{Service: auth.AuditService, Migrations: migrations} }

// Config is what the service needs.
type Config struct {
	Store   sqldb.Location
	Bus     bus.Bus
	Runtime runtimev1.JournalServiceClient
	Log     *slog.Logger
	// Keys holds the private keys that sign checkpoints, between white space. With none, Dir keeps one.
	Keys string
	Dir  datadir.Dir
	// Collector, if it has a URL, is sent every entry.
	Collector Collector
}

// Service is one replica of the audit log.
type Service struct {
	auditv1.UnimplementedAuditServiceServer
	db        sqldb.DB
	projector *projector.Projector
	log       *tenantlog.Log[*auditv1.Entry]
	signer    *signer
	forwarder *forwarder
}

// Open prepares the service's database. It calls no other service.
func Open(ctx context.Context, config Config) (*Service, error) {
	db, err := sqldb.Open(ctx, config.Store, Schema())
	if err != nil {
		return nil, err
	}
	s := &Service{db: db, projector: projector.New(projector.Config{
		Service: auth.AuditService, DB: db, Bus: config.Bus, Runtime: config.Runtime, Log: config.Log,
		Wants: audited, Apply: project, WritesAside: true,
	})}
	s.log = tenantlog.New(s.projector, tenantlog.Format[*auditv1.Entry]{Cut: cutLine, Decode: decodeLine})
	if s.forwarder, err = newForwarder(s, config.Collector); err == nil {
		s.signer, err = openSigner(ctx, db, config.Keys, config.Dir)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// Register adds the service to a gRPC server.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	auditv1.RegisterAuditServiceServer(server, s)
}

// Run follows the journal until ctx ends, and then ends the open streams.
func (s *Service) Run(ctx context.Context) error {
	duties, ctx := errgroup.WithContext(ctx)
	duties.Go(func() error { return s.projector.Run(ctx) })
	if s.forwarder != nil {
		duties.Go(func() error { s.forwarder.run(ctx); return nil })
	}
	return duties.Wait()
}

// Ready says why the service cannot take calls, if it cannot.
func (s *Service) Ready(ctx context.Context) error { return s.projector.Ready(ctx) }

// Close releases the database, after Run has returned.
func (s *Service) Close() error { return s.db.Close() }
