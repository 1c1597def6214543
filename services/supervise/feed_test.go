package supervise

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func TestAListingAndItsFeedLeaveNoGap(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s := w.start(at)
		id := w.park("acme", &supervisev1.PendingAction{Agent: "a"})
		page, err := s.ListPending(w.as("acme"), &supervisev1.ListPendingRequest{})
		require.NoError(t, err)
		require.Len(t, page.GetItems(), 1)
		w.hold("acme", id)
		fromPage, fromNow := watch(w.as("acme"), t, s, page.GetFeedCursor(), ""), watch(w.as("acme"), t, s, "", "")
		w.end("acme", id, supervisev1.Outcome_OUTCOME_RETIRED)

		updated := fromPage.Next().GetEvent()
		assert.EqualValues(t, 1, updated.GetPendingUpdated().GetQueued())
		assert.Equal(t, updated.GetCursor(), fromNow.Cursor)
		assert.Equal(t, id, fromPage.Next().GetEvent().GetPendingResolved().GetPendingId())
		assert.Equal(t, id, fromNow.Next().GetEvent().GetPendingResolved().GetPendingId())
	})
}

func TestAFeedShowsOnlyWhatItsTokenSees(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		s := w.start(at)
		for range 5 {
			w.park("other", &supervisev1.PendingAction{Agent: "a"})
		}
		hidden := w.park("acme", &supervisev1.PendingAction{Agent: "b"})
		w.hold("acme", hidden)
		w.end("acme", hidden, supervisev1.Outcome_OUTCOME_RETIRED)
		shown := w.park("acme", &supervisev1.PendingAction{Agent: "a"})

		for _, event := range []*supervisev1.InboxEvent{
			watch(w.as("acme", "a"), t, s, "0", "").Next().GetEvent(), watch(w.as("acme"), t, s, "0", "a").Next().GetEvent(),
		} {
			assert.Equal(t, shown, event.GetPendingCreated().GetPending().GetId())
			assert.Equal(t, "4", event.GetCursor(), "another tenant's events do not count")
		}
		foreign, invented := watch(w.as("acme"), t, s, "5", ""), watch(w.as("acme"), t, s, "500", "")
		require.Nil(t, foreign.Next())
		require.Nil(t, invented.Next())
		assert.True(t, fault.Is(foreign.Err, fault.Invalid))
		assert.Equal(t, invented.Err, foreign.Err)
	})
}

func TestARebuildGivesTheSameFeed(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		w := newWorld(t)
		original := w.start(at)
		w.churn(original, rand.New(rand.NewPCG(2, 2)), 300)
		rebuilt := w.start(sqldb.Location{Dir: t.TempDir()})
		head := watch(w.as("acme"), t, original, "", "").Cursor
		require.Equal(t, head, watch(w.as("acme"), t, rebuilt, "", "").Cursor)
		want, got := watch(w.as("acme"), t, original, "0", ""), watch(w.as("acme"), t, rebuilt, "0", "")
		for cursor := ""; cursor != head; {
			event := want.Next().GetEvent()
			require.True(t, proto.Equal(event, got.Next().GetEvent()), "after %s", cursor)
			cursor = event.GetCursor()
		}
	})
}

func TestEventsFromConcurrentWritersArriveOnceInOrderAcrossReconnects(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		const writers, each = 8, 1250
		w, random := newWorld(t), rand.New(rand.NewPCG(3, 3))
		replicas := []*Service{w.start(at)}
		if at.Postgres != "" {
			replicas = append(replicas, w.start(at))
		}
		var writing sync.WaitGroup
		defer writing.Wait()
		for writer := range writers {
			writing.Go(func() {
				for i := range each {
					w.park("acme", &supervisev1.PendingAction{Agent: strconv.Itoa(writer), Prompt: strconv.Itoa(i)})
					if i%50 == 0 {
						assert.NoError(t, replicas[writer%len(replicas)].projector.Sync(t.Context()))
					}
				}
			})
		}
		next, cursor := map[string]int{}, "0"
		for received := 0; received < writers*each; {
			stream := watch(w.as("acme"), t, pick(random, replicas...), cursor, "")
			for range min(1+random.IntN(400), writers*each-received) {
				event := stream.Next().GetEvent()
				action := event.GetPendingCreated().GetPending()
				require.Equal(t, strconv.Itoa(next[action.GetAgent()]), action.GetPrompt())
				next[action.GetAgent()]++
				received, cursor = received+1, event.GetCursor()
			}
			stream.Close()
		}
	})
}

func TestFeedsEndWithTheService(t *testing.T) {
	w := newWorld(t)
	s := w.open(sqldb.Location{Dir: t.TempDir()})
	stop := journaltest.Run(t, s.Run)
	stream := watch(w.as("acme"), t, s, "", "")
	stop()
	require.Nil(t, stream.Next())
	assert.True(t, fault.Is(stream.Err, fault.Unavailable))
}
