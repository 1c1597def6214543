package supervise

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/projector"
)

type parkKey struct{ tenant, id string }

// recentParks spares a call to the runtime for what never changes about a request: its content, and who may see
// and answer it. A request with rules is left out, since an escalation changes that.
type recentParks struct {
	*lru.Cache[parkKey, *runtimev1.Parked]
}

func newRecentParks() recentParks {
	cache, _ := lru.New[parkKey, *runtimev1.Parked](1024)
	return recentParks{cache}
}

func (r recentParks) note(entry *runtimev1.Entry) {
	const mostBytes = 8 << 10
	for _, event := range entry.GetEvents() {
		if parked := event.GetParked(); parked != nil && parked.GetRules() == nil && proto.Size(parked) <= mostBytes {
			r.Add(parkKey{entry.GetTenant(), parked.GetPending().GetId()}, parked)
		} else if resolved := event.GetResolved(); resolved != nil {
			r.Remove(parkKey{entry.GetTenant(), resolved.GetPendingId()})
		}
	}
}

// request returns a request that the caller may see. Its status may be stale, and it must not be changed.
func (s *Service) request(ctx context.Context, id string) (*runtimev1.Parked, error) {
	caller := auth.From(ctx)
	if parked, ok := s.recent.Get(parkKey{caller.GetTenant(), id}); ok && sees(caller, parked) {
		return parked, nil
	}
	return s.current(ctx, id, nil)
}

// current returns a request that the caller may see, as it stands. One that is hidden looks like one that is absent.
func (s *Service) current(ctx context.Context, id string, wait *durationpb.Duration) (*runtimev1.Parked, error) {
	if err := limits.RequiredName("id", id); err != nil {
		return nil, err
	}
	caller := auth.From(ctx)
	reply, err := s.runtime.ReadPending(ctx, &runtimev1.ReadPendingRequest{Tenant: caller.GetTenant(), Id: id, Wait: wait})
	if fault.Is(err, fault.NotFound) || err == nil && !sees(caller, reply.GetParked()) {
		return nil, fault.New(fault.NotFound, "there is no pending action %q", id)
	}
	return reply.GetParked(), projector.FromRuntime(err)
}

func sees(caller auth.Principal, parked *runtimev1.Parked) bool {
	return caller.Sees(parked.GetPending().GetAgent()) && (caller.Has(auth.Read) || askedBy(caller, parked))
}

func askedBy(caller auth.Principal, parked *runtimev1.Parked) bool {
	return parked.GetAsker() != "" && parked.GetAsker() == caller.GetName()
}

// GetPending implements the RPC.
func (s *Service) GetPending(ctx context.Context, request *supervisev1.GetPendingRequest) (*supervisev1.GetPendingResponse, error) {
	wait, err := limits.Wait(request.GetWait())
	if err != nil {
		return nil, err
	}
	// Waiting on a hidden action would tell that it exists, and when it is decided.
	if caller := auth.From(ctx); wait > 0 && (len(caller.GetAgents()) > 0 || !caller.Has(auth.Read)) {
		if _, err := s.request(ctx, request.GetId()); err != nil {
			return nil, err
		}
	}
	parked, err := s.current(ctx, request.GetId(), request.GetWait())
	if err != nil {
		return nil, err
	}
	return &supervisev1.GetPendingResponse{Pending: parked.GetPending()}, nil
}

// GetTrace implements the RPC.
func (s *Service) GetTrace(ctx context.Context, request *supervisev1.GetTraceRequest) (*supervisev1.GetTraceResponse, error) {
	if _, err := s.request(ctx, request.GetId()); err != nil {
		return nil, err
	}
	reply, err := s.runtime.ReadTrace(ctx, &runtimev1.ReadTraceRequest{Tenant: auth.From(ctx).GetTenant(), Id: request.GetId()})
	if err != nil {
		return nil, projector.FromRuntime(err)
	}
	return &supervisev1.GetTraceResponse{Trace: reply.GetTrace()}, nil
}
