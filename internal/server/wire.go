package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	oldreflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/stats"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/admission"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/rpc"
	"github.com/reins-dev/reins/internal/telemetry"
	"github.com/reins-dev/reins/services/gateway"
)

// publicServices names the gRPC service that each role offers to users.
func publicServices() map[string]string {
	return map[string]string{
		Runtime:   runtimev1.RuntimeService_ServiceDesc.ServiceName,
		Supervise: supervisev1.SuperviseService_ServiceDesc.ServiceName,
		Audit:     auditv1.AuditService_ServiceDesc.ServiceName,
	}
}

// wire opens this process's services, connects them with each other and with the other processes, and serves them.
func (s *Server) wire(ctx context.Context) error {
	c := &s.config
	var observer stats.Handler
	options := []grpc.ServerOption{rpc.Workers()}
	if c.Instrument {
		observer = telemetry.GRPCServer()
		options = append(options, grpc.StatsHandler(observer))
	}
	if s.security.serving != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.security.serving)))
	}
	draining, drain := context.WithCancel(context.Background())
	s.onStop(func() error { drain(); return nil })
	gate := &gate{door: admission.NewDoor(c.MaxRate)}
	chain := &rpc.Chain{Guard: gate, Draining: draining, Log: c.Log}
	local, err := rpc.NewLocal(chain, observer)
	if err != nil {
		return err
	}
	s.onStop(local.Close)

	routes, err := s.route(local)
	if err != nil {
		return err
	}
	services, guard, err := s.openServices(ctx, routes[publicServices()[Runtime]], gate)
	if err != nil {
		return err
	}
	gate.Guard = guard
	if c.plays(Gateway) {
		gate.forwarded = maps.Clone(routes)
		maps.DeleteFunc(gate.forwarded, func(_ string, conn grpc.ClientConnInterface) bool { return conn == local })
	}
	if len(gate.forwarded) > 0 {
		options = append(options, grpc.UnknownServiceHandler(gateway.Forward(gate.forwarded)))
	}
	public := chain.NewServer(options...)
	for _, service := range services {
		service.Register(public)
		service.Register(local)
	}
	s.describe(catalog{public, gate.forwarded})
	rest, err := s.rest(routes)
	if err != nil {
		return err
	}

	// What follows stops in the opposite order: the drain begins first, and the runtime's duties end last.
	go func() { _ = local.Serve() }() // It returns when local is closed.
	for _, service := range services {
		s.background("the "+service.role+" service", service.Run)
	}
	s.serve(public, rest)
	s.onStop(func() error { drain(); return nil })
	return nil
}

// route finds each role that this process needs: here, or at its replicas.
func (s *Server) route(local *rpc.Local) (rpc.Routes, error) {
	var options []grpc.DialOption
	if s.config.Instrument {
		options = append(options, grpc.WithStatsHandler(telemetry.GRPCClient()))
	}
	routes := rpc.Routes{}
	for role, service := range publicServices() {
		if s.config.plays(role) {
			routes[service] = local
		}
		if !s.config.calls(role) {
			continue
		}
		replicas, err := rpc.Dial(role, s.config.addrOf(role), s.security.dialing, options...)
		if err != nil {
			return nil, fmt.Errorf("--%s-addr: %w", role, err)
		}
		s.onStop(replicas.Close)
		routes[service] = replicas
		// Nothing works without the runtime, which checks tokens. Much works without the others.
		if role == Runtime {
			s.checks = append(s.checks, replicas.Ready)
		}
	}
	return routes, nil
}

func (s *Server) rest(routes rpc.Routes) (http.Handler, error) {
	if !s.config.plays(Gateway) {
		return s.probes(), nil
	}
	handler, err := gateway.New(gateway.Config{Conn: withSignIn(routes), Ready: s.health.Ready, Log: s.config.Log})
	if s.config.Instrument {
		handler = telemetry.HTTP(handler)
	}
	return handler, err
}

// describe adds health and reflection.
func (s *Server) describe(services catalog) {
	s.health = rpc.NewHealth(slices.Collect(maps.Keys(services.GetServiceInfo()))...)
	healthpb.RegisterHealthServer(services.Server, s.health)
	options := reflection.ServerOptions{Services: services}
	reflectionpb.RegisterServerReflectionServer(services.Server, reflection.NewServerV1(options))
	oldreflectionpb.RegisterServerReflectionServer(services.Server, reflection.NewServer(options)) // Many clients know only this one.
}

// catalog lists forwarded services beside a server's own.
type catalog struct {
	*grpc.Server
	forwarded rpc.Routes
}

func (c catalog) GetServiceInfo() map[string]grpc.ServiceInfo {
	all := c.Server.GetServiceInfo()
	for service := range c.forwarded {
		all[service] = grpc.ServiceInfo{}
	}
	return all
}

// gate guards and then admits every call but those that it only forwards, which is left to the service at the other end.
type gate struct {
	*auth.Guard
	door      *admission.Door
	forwarded rpc.Routes
}

func (g *gate) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
	return g.Guard.Unary(ctx, request, info, func(ctx context.Context, request any) (any, error) {
		return g.door.Unary(ctx, request, info.FullMethod, handler)
	})
}

func (g *gate) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	if _, found := g.forwarded[rpc.Service(info.FullMethod)]; found {
		return handler(server, stream)
	}
	return g.Guard.Stream(server, stream, info, func(server any, stream grpc.ServerStream) error {
		return g.door.Stream(stream.Context(), info.FullMethod, func() error { return handler(server, stream) })
	})
}
