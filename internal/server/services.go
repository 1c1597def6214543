package server

import (
	"context"
	"fmt"

	"google.golang.org/grpc"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/rpc"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/audit"
	"github.com/reins-dev/reins/services/runtime"
	"github.com/reins-dev/reins/services/supervise"
)

type service interface {
	Register(grpc.ServiceRegistrar)
	Run(context.Context) error
	Ready(context.Context) error
	Close() error
}

type openService struct {
	service
	role string
}

// openServices opens the services that this process plays, the runtime first, and returns the guard of their calls.
func (s *Server) openServices(ctx context.Context, toRuntime grpc.ClientConnInterface, gate *gate) (services []openService, _ *auth.Guard, _ error) {
	c := &s.config
	settings, err := readSettings(c.File)
	if err != nil {
		return nil, nil, err
	}
	events, err := s.openBus()
	if err != nil {
		return nil, nil, err
	}
	s.onStop(events.Close)
	store := sqldb.Location{Dir: c.Data, Postgres: c.Postgres}
	secrets := map[string]string{auth.SuperviseService: c.SuperviseSecret, auth.AuditService: c.AuditSecret}
	var lookup auth.Lookup
	for _, role := range Roles() {
		if !c.plays(role) || role == Gateway {
			continue
		}
		log := c.Log.With("role", role)
		journal := runtimev1.NewJournalServiceClient(rpc.As(secrets[role], toRuntime))
		var opened service
		switch role {
		case Runtime:
			opened, lookup, err = s.openRuntime(ctx, runtime.Config{Store: store, Bus: events, Tenants: settings.Tenants, OnRevoke: func() { gate.Forget() }, Log: log})
		case Supervise:
			opened, err = supervise.Open(ctx, supervise.Config{Store: store, Bus: events, Runtime: journal, Inboxes: settings.Inboxes, Log: log})
		case Audit:
			opened, err = c.openAudit(ctx, audit.Config{Store: store, Bus: events, Runtime: journal, Log: log})
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", role, err)
		}
		s.onStop(opened.Close)
		services = append(services, openService{opened, role})
		// An audit outage must not take the services beside it out of the rotation.
		if role != Audit || len(services) == 1 {
			s.checks = append(s.checks, opened.Ready)
		}
		if lookup == nil {
			lookup = auth.AskRuntime(journal)
		}
		if !c.plays(Runtime) {
			s.checks = append(s.checks, func(ctx context.Context) error {
				_, err := journal.GetHead(ctx, &runtimev1.GetHeadRequest{})
				if fault.Is(err, fault.Forbidden) {
					return fmt.Errorf("the runtime has another %s", Variable(role+"-secret"))
				}
				return err
			})
		}
	}
	return services, auth.NewGuard(lookup, secrets), nil
}

func (s *Server) openBus() (bus.Bus, error) {
	if s.config.Redis == "" {
		return bus.NewMemory(), nil
	}
	roots, err := loadAuthorities("--redis-ca", s.config.RedisCA)
	if err != nil {
		return nil, err
	}
	return bus.NewRedis(s.config.Redis, roots, s.config.Log)
}
