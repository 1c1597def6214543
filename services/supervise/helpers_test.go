package supervise

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
)

// world is a journal that knows how its requests stand, as the runtime does.
type world struct {
	*journaltest.Journal
	tb  testing.TB
	bus bus.Bus

	mu       sync.Mutex
	requests map[parkKey]*runtimev1.Parked
	resolves []*runtimev1.ResolveRequest
	waits    int
}

func newWorld(tb testing.TB) *world {
	on := bus.NewMemory()
	return &world{Journal: journaltest.New(on), tb: tb, bus: on, requests: map[parkKey]*runtimev1.Parked{}}
}

// open returns a service whose index never moves, unless it is also run.
func (w *world) open(at sqldb.Location) *Service {
	s, err := Open(w.tb.Context(), Config{Store: at, Bus: w.bus, Runtime: w})
	require.NoError(w.tb, err)
	w.tb.Cleanup(func() { require.NoError(w.tb, s.Close()) })
	return s
}

func (w *world) start(at sqldb.Location) *Service {
	s := w.open(at)
	journaltest.Run(w.tb, s.Run)
	return s
}

func (w *world) as(tenant string, agents ...string) context.Context {
	return journaltest.As(w.tb, &runtimev1.Token{Name: "ana", Tenant: tenant, Scopes: []string{"decide"}, Agents: agents})
}

func (w *world) park(tenant string, action *supervisev1.PendingAction) string {
	return w.parkRequest(tenant, &runtimev1.Parked{Pending: action})
}

func (w *world) parkRequest(tenant string, parked *runtimev1.Parked) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	parked = proto.CloneOf(parked)
	action := parked.GetPending()
	action.Id, action.Status, action.ParkedAt = ids.New("p"), pending, timestamppb.Now()
	w.requests[parkKey{tenant, action.GetId()}] = proto.CloneOf(parked)
	w.write(tenant, action, &runtimev1.Event{Kind: &runtimev1.Event_Parked{Parked: parked}})
	return action.GetId()
}

func (w *world) hold(tenant, id string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	action := w.requests[parkKey{tenant, id}].GetPending()
	action.Queued++
	w.write(tenant, action, &runtimev1.Event{Kind: &runtimev1.Event_QueueChanged{
		QueueChanged: &runtimev1.QueueChanged{PendingIds: []string{id}, Queued: action.GetQueued()},
	}})
}

func (w *world) end(tenant, id string, outcome supervisev1.Outcome) *supervisev1.PendingAction {
	w.mu.Lock()
	defer w.mu.Unlock()
	action := w.requests[parkKey{tenant, id}].GetPending()
	action.Resolution, action.Status = &supervisev1.Resolution{Outcome: outcome, At: timestamppb.Now()}, retired
	if outcome == supervisev1.Outcome_OUTCOME_ANSWERED {
		action.Status = answered
	}
	w.write(tenant, action, &runtimev1.Event{Kind: &runtimev1.Event_Resolved{
		Resolved: &runtimev1.Resolved{PendingId: id, Resolution: action.GetResolution(), Queued: action.GetQueued()},
	}})
	return action
}

func (w *world) write(tenant string, about *supervisev1.PendingAction, event *runtimev1.Event) {
	w.Append(&runtimev1.Entry{Tenant: tenant, Agent: about.GetAgent(), Session: about.GetSession(), Events: []*runtimev1.Event{event}})
}

func (w *world) ReadPending(_ context.Context, request *runtimev1.ReadPendingRequest, _ ...grpc.CallOption) (*runtimev1.ReadPendingResponse, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if request.GetWait() != nil {
		w.waits++
	}
	parked := w.requests[parkKey{request.GetTenant(), request.GetId()}]
	if parked == nil {
		return nil, fault.New(fault.NotFound, "the runtime has no such action")
	}
	return &runtimev1.ReadPendingResponse{Parked: proto.CloneOf(parked)}, nil
}

func (*world) ReadTrace(context.Context, *runtimev1.ReadTraceRequest, ...grpc.CallOption) (*runtimev1.ReadTraceResponse, error) {
	return &runtimev1.ReadTraceResponse{Trace: &supervisev1.TurnTrace{Prompt: "the prompt"}}, nil
}

func (w *world) Resolve(_ context.Context, request *runtimev1.ResolveRequest, _ ...grpc.CallOption) (*runtimev1.ResolveResponse, error) {
	w.resolves = append(w.resolves, request)
	action := w.end(request.GetTenant(), request.GetId(), supervisev1.Outcome_OUTCOME_ANSWERED)
	return &runtimev1.ResolveResponse{Resolution: action.GetResolution(), Queued: action.GetQueued()}, nil
}

func (*world) RecordRefusal(context.Context, *runtimev1.RecordRefusalRequest, ...grpc.CallOption) (*runtimev1.RecordRefusalResponse, error) {
	return &runtimev1.RecordRefusalResponse{}, nil
}

func watch(ctx context.Context, tb testing.TB, s *Service, cursor, agent string) *journaltest.Stream[supervisev1.WatchInboxResponse] {
	stream := journaltest.Open(ctx, s.WatchInbox, &supervisev1.WatchInboxRequest{Cursor: cursor, Agent: agent})
	tb.Cleanup(stream.Close)
	return stream
}
