package supervise

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"google.golang.org/protobuf/proto"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func listAll(ctx context.Context, t *testing.T, s *Service, request *supervisev1.ListPendingRequest) (all []*supervisev1.PendingAction) {
	for {
		page, err := s.ListPending(ctx, request)
		require.NoError(t, err)
		require.Less(t, proto.Size(page), limits.Request)
		require.True(t, len(page.GetItems()) > 0 || request.GetCursor() == "", "a next leads to an empty page")
		all = append(all, page.GetItems()...)
		if request.Cursor = page.GetNext(); request.Cursor == "" {
			return all
		}
	}
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

// churn makes a random history in two tenants, and returns the actions in the order in which they parked.
func (w *world) churn(s *Service, random *rand.Rand, steps int) (parks []parkKey) {
	for range steps {
		var old parkKey
		if len(parks) > 0 {
			old = pick(random, parks...)
		}
		switch waiting := w.requests[old].GetPending().GetStatus() == pending; {
		case waiting && random.IntN(3) == 0:
			w.hold(old.tenant, old.id)
		case waiting:
			w.end(old.tenant, old.id, pick(random, supervisev1.Outcome_OUTCOME_ANSWERED, supervisev1.Outcome_OUTCOME_RETIRED))
		default:
			tenant := pick(random, "acme", "acme", "other")
			parks = append(parks, parkKey{tenant, w.park(tenant, &supervisev1.PendingAction{
				Agent: pick(random, "a", "b", "c"), Session: pick(random, "s1", "repo/issue#12", "100%_é"), Prompt: "may I?\x00",
				Origin: pick(random, nil, &supervisev1.PendingOrigin{Source: "slack"}, &supervisev1.PendingOrigin{Source: "email"}),
				Action: &supervisev1.Action{Tool: "pay", InputJson: `{"n":9007199254740993,"a":1.10}`},
			})})
		}
		if random.IntN(15) == 0 {
			require.NoError(w.tb, s.projector.Sync(w.tb.Context()))
		}
	}
	return parks
}

func TestListingsMatchTheRuntime(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w, random := newWorld(t), rand.New(rand.NewPCG(1, 1))
		s := w.start(at)
		parks, listed := w.churn(s, random, 300), 0
		for range 150 {
			id := pick(random, parks...).id
			request := &supervisev1.ListPendingRequest{
				Status: pick(random, "", "pending", "answered", "retired", "all", "all"), Agent: pick(random, "", "", "a", "b"),
				Session: pick(random, "", "", "s1", "100%_é"), Source: pick(random, "", "", "slack"),
				IdPrefix: pick(random, "", "", "", "p", "%", id[:11], id), Limit: pick[uint32](random, 0, 7, 500),
			}
			ctx := w.as(pick(random, "acme", "other"), pick(random, nil, []string{"a", "b"})...)
			caller, status := auth.From(ctx), "PENDING_STATUS_"+strings.ToUpper(request.GetStatus())
			var want []*supervisev1.PendingAction
			for _, key := range slices.Backward(parks) {
				action := w.requests[key].GetPending()
				is := func(filter, value string) bool { return filter == "" || filter == value }
				if key.tenant == caller.GetTenant() && caller.Sees(action.GetAgent()) && strings.HasPrefix(key.id, request.GetIdPrefix()) &&
					is(request.GetAgent(), action.GetAgent()) && is(request.GetSession(), action.GetSession()) && is(request.GetSource(), action.GetOrigin().GetSource()) &&
					(request.GetStatus() == "all" || status == action.GetStatus().String() || request.GetStatus() == "" && action.GetStatus() == pending) {
					want = append(want, action)
				}
			}
			got := listAll(ctx, t, s, request)
			require.True(t, slices.EqualFunc(want, got, func(a, b *supervisev1.PendingAction) bool { return proto.Equal(a, b) }),
				"%v\nwant %v\ngot %v", request, want, got)
			listed += len(got)
		}
		assert.Greater(t, listed, 300)
	})
}

func TestPagesAreStableWhileTheInboxChanges(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s := w.start(at)
		var parked []string
		for range fewIDs + 10 {
			parked = append(parked, w.park("acme", &supervisev1.PendingAction{Agent: "a"}))
		}
		request := &supervisev1.ListPendingRequest{Limit: limits.MaxPage, IdPrefix: "p_"}
		first, err := s.ListPending(w.as("acme"), request)
		require.NoError(t, err)
		w.end("acme", first.GetItems()[limits.MaxPage-1].GetId(), supervisev1.Outcome_OUTCOME_RETIRED)
		w.park("acme", &supervisev1.PendingAction{Agent: "a"})
		request.Cursor = first.GetNext()
		var listed []string
		for _, action := range slices.Backward(append(first.GetItems(), listAll(w.as("acme"), t, s, request)...)) {
			listed = append(listed, action.GetId())
		}
		assert.Equal(t, parked, listed)
	})
}

func TestPagesOfLargeActionsFitAMessage(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s := w.start(at)
		for _, size := range []int{limits.Input, 10, limits.PageBytes + 1, limits.Input, limits.Input} {
			w.park("acme", &supervisev1.PendingAction{Agent: "a", Prompt: strings.Repeat("x", size)})
		}
		assert.Len(t, listAll(w.as("acme"), t, s, &supervisev1.ListPendingRequest{}), 5)
	})
}

func TestABadListingNamesItsField(t *testing.T) {
	w := newWorld(t)
	s := w.start(sqldb.Location{Dir: t.TempDir()})
	for field, request := range map[string]*supervisev1.ListPendingRequest{
		"status": {Status: "open"}, "limit": {Limit: 501}, "cursor": {Cursor: "1"}, "agent": {Agent: "a\x00"},
		"session": {Session: strings.Repeat("s", 257)}, "source": {Source: "\n"}, "idPrefix": {IdPrefix: "\xff"},
	} {
		_, err := s.ListPending(w.as("acme"), request)
		assert.True(t, fault.Is(err, fault.Invalid) && strings.HasPrefix(err.Error(), field+":"), "%s: %v", field, err)
	}
}

func TestMetrics(t *testing.T) {
	reader := sdkmetric.NewManualReader()
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s := w.start(at)
		measure := func() (count int64, age float64, decisions uint64) {
			var collected metricdata.ResourceMetrics
			require.NoError(t, s.projector.Sync(t.Context()))
			require.NoError(t, reader.Collect(t.Context(), &collected))
			for _, scope := range collected.ScopeMetrics {
				for _, m := range scope.Metrics {
					switch m.Name {
					case "reins.pending.count":
						count = m.Data.(metricdata.Gauge[int64]).DataPoints[0].Value
					case "reins.pending.oldest_age":
						age = m.Data.(metricdata.Gauge[float64]).DataPoints[0].Value
					case "reins.decision.duration":
						decisions = m.Data.(metricdata.Histogram[float64]).DataPoints[0].Count
					}
				}
			}
			return count, age, decisions
		}
		first, second := w.park("acme", &supervisev1.PendingAction{Agent: "a"}), w.park("acme", &supervisev1.PendingAction{Agent: "a"})
		count, age, before := measure()
		assert.EqualValues(t, 2, count)
		assert.Positive(t, age)

		w.end("acme", first, supervisev1.Outcome_OUTCOME_RETIRED)
		_, err := s.Decide(w.as("acme"), &supervisev1.DecideRequest{Id: second, Decision: approve("", false)})
		require.NoError(t, err)
		count, age, after := measure()
		assert.Zero(t, count)
		assert.Zero(t, age)
		assert.Equal(t, before+1, after)
	})
}
