package rpc

import (
	"context"
	"slices"
	"sync"
	"time"

	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/reins-dev/reins/internal/fault"
)

const (
	// Watching heartbeatService repeats the status every heartbeat, so that a silent replica is known to be frozen
	// or cut off. gRPC's own keep-alive cannot probe more often than every ten seconds.
	heartbeatService = "reins.heartbeat"
	heartbeat        = time.Second
	silenceLimit     = 4 * time.Second
)

// Health is the gRPC health service of a process: all its services are ready or none is.
type Health struct {
	healthpb.UnimplementedHealthServer
	services []string

	mu      sync.Mutex
	problem error
	changed chan struct{}
}

// NewHealth returns the health of a process that is still starting.
func NewHealth(services ...string) *Health {
	return &Health{services: append(services, ""), problem: fault.New(fault.Unavailable, "the server is starting"), changed: make(chan struct{})}
}

// Set records why the process is not ready or, given nil, that it is. It reports whether that is news.
func (h *Health) Set(problem error) (news bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if news = (problem == nil) != (h.problem == nil); news {
		close(h.changed)
		h.changed = make(chan struct{})
	}
	h.problem = problem
	return news
}

// Ready returns what Set last recorded.
func (h *Health) Ready(context.Context) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.problem
}

func (h *Health) status(service string) (*healthpb.HealthCheckResponse, <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	status := healthpb.HealthCheckResponse_SERVING
	if service != heartbeatService && !slices.Contains(h.services, service) {
		status = healthpb.HealthCheckResponse_SERVICE_UNKNOWN
	} else if h.problem != nil {
		status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	return &healthpb.HealthCheckResponse{Status: status}, h.changed
}

// Check implements healthpb.HealthServer.
func (h *Health) Check(_ context.Context, request *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	reply, _ := h.status(request.GetService())
	if reply.GetStatus() == healthpb.HealthCheckResponse_SERVICE_UNKNOWN {
		return nil, fault.New(fault.NotFound, "this server has no such service")
	}
	return reply, nil
}

// List implements healthpb.HealthServer.
func (h *Health) List(context.Context, *healthpb.HealthListRequest) (*healthpb.HealthListResponse, error) {
	statuses := map[string]*healthpb.HealthCheckResponse{}
	for _, service := range h.services {
		statuses[service], _ = h.status(service)
	}
	return &healthpb.HealthListResponse{Statuses: statuses}, nil
}

// Watch implements healthpb.HealthServer.
func (h *Health) Watch(request *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	var beats <-chan time.Time
	if request.GetService() == heartbeatService {
		beats = time.Tick(heartbeat)
	}
	for {
		reply, changed := h.status(request.GetService())
		if err := stream.Send(reply); err != nil {
			return err
		}
		select {
		case <-changed:
		case <-beats:
		case <-stream.Context().Done():
			return stream.Context().Err()
		}
	}
}
