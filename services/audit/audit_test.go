package audit

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

type world struct {
	*journaltest.Journal
	tb  testing.TB
	bus bus.Bus
	dir datadir.Dir
}

func newWorld(tb testing.TB) *world {
	on := bus.NewMemory()
	return &world{journaltest.New(on), tb, on, datadir.Dir(tb.TempDir())}
}

func (w *world) open(at sqldb.Location) *Service {
	s, err := Open(w.tb.Context(), Config{Store: at, Bus: w.bus, Runtime: w, Dir: w.dir})
	require.NoError(w.tb, err)
	w.tb.Cleanup(func() { require.NoError(w.tb, s.Close()) })
	return s
}

func (w *world) start(at sqldb.Location) (s *Service, stop func()) {
	s = w.open(at)
	return s, journaltest.Run(w.tb, s.Run)
}

func (w *world) as(tenant string, agents ...string) context.Context {
	return journaltest.As(w.tb, &runtimev1.Token{Id: "k_1", Name: "auditor", Tenant: tenant, Scopes: []string{"audit"}, Agents: agents})
}

func (w *world) ask(prompt string) {
	w.Append(&runtimev1.Entry{Tenant: "acme", Agent: "a", Events: []*runtimev1.Event{
		{Kind: &runtimev1.Event_Parked{Parked: &runtimev1.Parked{Asker: "bot", Pending: &supervisev1.PendingAction{Prompt: prompt}}}},
	}})
}

func listAll(ctx context.Context, t *testing.T, s *Service, request *auditv1.ListEntriesRequest) (all []*auditv1.Entry) {
	for {
		page, err := s.ListEntries(ctx, request)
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

// fact is what the test knows of an entry that it caused.
type fact struct {
	seq                                  int64
	at                                   time.Time
	agent, session, actor, kind, pending string
}

func TestFiltersFindExactlyTheirEntries(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w, random := newWorld(t), rand.New(rand.NewPCG(1, 1))
		s, _ := w.start(at)
		sessions := []string{"s", "s1", `say "hi" <b>\`, "é\u2028"}
		now, facts := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), map[string][]fact{}
		for range 400 {
			// The clocks of runtime replicas disagree, so time also goes backwards.
			now = now.Add(time.Second + time.Duration(random.IntN(999)))
			tenant := pick(random, "acme", "acme", "acme", "other")
			f := fact{int64(len(facts[tenant]) + 1), now.Add(-time.Duration(random.IntN(10)) * time.Second), pick(random, "a", "b", "c"),
				pick(random, sessions...), pick(random, "ana", "bo", "a"), pick(random, "request.created", "request.retired", "token.created"), pick(random, "p_1", "p_12")}
			event := &runtimev1.Event{Kind: &runtimev1.Event_Parked{Parked: &runtimev1.Parked{Asker: f.actor, Pending: &supervisev1.PendingAction{Id: f.pending}}}}
			switch f.kind {
			case "request.retired":
				event.Kind = &runtimev1.Event_Resolved{Resolved: &runtimev1.Resolved{Ask: true, PendingId: f.pending, Resolution: &supervisev1.Resolution{By: f.actor}}}
			case "token.created":
				event.Kind = &runtimev1.Event_TokenCreated{TokenCreated: &runtimev1.TokenCreated{By: f.actor}}
				f.agent, f.session, f.pending = "", "", ""
			}
			facts[tenant] = append(facts[tenant], f)
			w.Append(&runtimev1.Entry{Tenant: tenant, Agent: f.agent, Session: f.session, At: timestamppb.New(f.at), Events: []*runtimev1.Event{event}})
			if random.IntN(5) == 0 {
				require.NoError(t, s.projector.Sync(t.Context()))
			}
		}
		listed := 0
		for range 150 {
			ctx := w.as(pick(random, "acme", "other"), pick(random, nil, nil, []string{"a", "b"})...)
			caller := auth.From(ctx)
			moment := func() *timestamppb.Timestamp {
				return pick(random, nil, timestamppb.New(pick(random, facts[caller.GetTenant()]...).at))
			}
			request := &auditv1.ListEntriesRequest{
				Agent: pick(random, "", "", "a"), Session: pick(random, "", "", pick(random, sessions...)), Actor: pick(random, "", "", "a", "ana"),
				Kind: pick(random, "", "", "request", "request.retired", "token"), PendingId: pick(random, "", "", "", "p_1"),
				Since: moment(), Until: moment(), Limit: pick[uint32](random, 0, 9, 500), NewestFirst: pick(random, false, true),
			}
			is := func(filter, value string) bool { return filter == "" || filter == value }
			var want, got []int64
			for _, f := range facts[caller.GetTenant()] {
				if caller.Sees(f.agent) && is(request.GetAgent(), f.agent) && is(request.GetSession(), f.session) && is(request.GetActor(), f.actor) &&
					is(request.GetPendingId(), f.pending) && strings.HasPrefix(f.kind, request.GetKind()) &&
					!f.at.Before(request.GetSince().AsTime()) && (request.GetUntil() == nil || f.at.Before(request.GetUntil().AsTime())) {
					want = append(want, f.seq)
				}
			}
			if request.GetNewestFirst() {
				slices.Reverse(want)
			}
			for _, entry := range listAll(ctx, t, s, request) {
				got = append(got, entry.GetSeq())
			}
			require.Equal(t, want, got, "%v", request)
			listed += len(got)
		}
		assert.Greater(t, listed, 500)
	})
}

func TestWhatHappensDuringAnOutageIsLoggedOnceAfterIt(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		var want []string
		for _, prompt := range []string{"one", "two", "three"} {
			w.ask(prompt + ", down")
			s, stop := w.start(at)
			w.ask(prompt + ", up")
			want = append(want, prompt+", down", prompt+", up")
			entries := listAll(w.as("acme"), t, s, &auditv1.ListEntriesRequest{})
			require.Len(t, entries, len(want))
			for i, entry := range entries {
				assert.EqualValues(t, i+1, entry.GetSeq())
				assert.Equal(t, want[i], entry.GetRequestCreated().GetPrompt())
			}
			stop()
		}
	})
}

func TestFollowingGoesOnFromAListing(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s, _ := w.start(at)
		w.ask("listed")
		page, err := s.ListEntries(w.as("acme"), &auditv1.ListEntriesRequest{})
		require.NoError(t, err)
		w.ask("between")
		stream := journaltest.Open(w.as("acme", "a"), s.WatchEntries, &auditv1.WatchEntriesRequest{Cursor: page.GetFeedCursor(), Kind: "request"})
		defer stream.Close()
		parked := []*runtimev1.Event{{Kind: &runtimev1.Event_Parked{Parked: &runtimev1.Parked{Pending: &supervisev1.PendingAction{}}}}}
		w.Append(&runtimev1.Entry{Tenant: "other", Agent: "a", Events: parked}, &runtimev1.Entry{Tenant: "acme", Agent: "b", Events: parked},
			&runtimev1.Entry{Tenant: "acme", Agent: "a", Events: []*runtimev1.Event{{Kind: &runtimev1.Event_SessionReset{}}}})
		w.ask("live")
		assert.Equal(t, "between", stream.Next().GetEntry().GetRequestCreated().GetPrompt())
		assert.Equal(t, "live", stream.Next().GetEntry().GetRequestCreated().GetPrompt())
	})
}

func TestPagesOfLargeEntriesFitAMessage(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s, _ := w.start(at)
		for range 20 {
			w.ask(strings.Repeat("x", limits.Prompt))
		}
		assert.Len(t, listAll(w.as("acme"), t, s, &auditv1.ListEntriesRequest{}), 20)
	})
}

func TestABadListingNamesItsField(t *testing.T) {
	w := newWorld(t)
	s, _ := w.start(sqldb.Location{Dir: t.TempDir()})
	for field, request := range map[string]*auditv1.ListEntriesRequest{
		"kind": {Kind: "req"}, "source": {Source: "other"}, "limit": {Limit: 501}, "cursor": {Cursor: "1"}, "agent": {Agent: "\x00"}, "session": {Session: "\n"},
		"actor": {Actor: strings.Repeat("a", 257)}, "pendingId": {PendingId: "\xff"},
		"since": {Since: &timestamppb.Timestamp{Nanos: -1}}, "until": {Until: &timestamppb.Timestamp{Seconds: 1 << 60}},
	} {
		_, err := s.ListEntries(w.as("acme"), request)
		assert.True(t, fault.Is(err, fault.Invalid) && strings.HasPrefix(err.Error(), field+":"), "%s: %v", field, err)
	}
}
