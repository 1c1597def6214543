package journal_test

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

var key = journal.Key{Tenant: "t", Agent: "a", Session: "s"}

// open gives each replica a bus of its own, which is a bus that loses everything.
func open(t *testing.T, at sqldb.Location, replica string) *journal.Journal {
	j, err := journal.Open(t.Context(), journal.Config{
		Store: at, Bus: bus.NewMemory(), Replica: replica, Observe: func(*runtimev1.Entry, *runtimev1.SessionState) {}, Log: slog.Default(),
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

// replicas returns two writers where the store allows that.
func replicas(t *testing.T, at sqldb.Location) []*journal.Journal {
	first := open(t, at, "one")
	if !first.Shared() {
		return []*journal.Journal{first, first}
	}
	return []*journal.Journal{first, open(t, at, "two")}
}

func reset(tx *journal.Tx) error {
	tx.Emit(&runtimev1.SessionReset{By: fmt.Sprint(tx.Session.Generation)})
	return nil
}

func TestAppendsAreSerialAndAReaderNeverSeesAGap(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		const writers, each = 20, 25
		journals := replicas(t, at)
		var writing sync.WaitGroup
		defer writing.Wait()
		for i := range writers {
			writing.Go(func() {
				for range each {
					_, err := journals[i%2].Append(t.Context(), key, reset)
					assert.NoError(t, err)
				}
			})
		}
		for read := int64(0); read < writers*each && !t.Failed(); {
			entries, err := journals[0].After(t.Context(), read)
			require.NoError(t, err)
			for _, entry := range entries {
				require.Equal(t, fmt.Sprint(read), entry.Events[0].GetSessionReset().By, "each command saw all before it")
				read++
				require.Equal(t, read, entry.Position)
			}
		}
	})
}

func TestAFailedCommandLeavesNothingAndSparesItsBatch(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		j := open(t, at, "one")
		var writing sync.WaitGroup
		for i := range 60 {
			writing.Go(func() {
				_, err := j.Append(t.Context(), key, func(tx *journal.Tx) error {
					_ = reset(tx)
					switch i % 4 {
					case 1:
						return errors.New("refused")
					case 2:
						panic("faulty")
					case 3:
						tx.Emit(&runtimev1.SessionReset{By: "not UTF-8: \xff"})
					}
					return nil
				})
				assert.Equal(t, i%4 == 0, err == nil, "%v", err)
			})
		}
		writing.Wait()
		id := j.ID()
		require.NoError(t, j.Close())

		j = open(t, at, "one")
		head, err := j.Head(t.Context())
		require.NoError(t, err)
		session, err := j.Session(t.Context(), key)
		require.NoError(t, err)
		require.Equal(t, []any{id, int64(15), uint32(15)}, []any{j.ID(), head, session.Generation})
	})
}

func TestRacingRetriesHappenOnce(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		journals := replicas(t, at)
		try := func(j *journal.Journal, body string) (*runtimev1.Session, error) {
			reply := &runtimev1.Session{}
			once, _ := journal.NewOnce("t", "ann", "k", &runtimev1.Words{Text: body}, reply)
			_, err := j.AppendOnce(t.Context(), key, once, func(tx *journal.Tx) error {
				defer func() { reply.Generation = tx.Session.Generation }()
				return reset(tx)
			})
			return reply, err
		}
		var racing sync.WaitGroup
		for i := range 20 {
			racing.Go(func() {
				reply, err := try(journals[i%2], "same")
				assert.NoError(t, err)
				assert.EqualValues(t, 1, reply.Generation)
			})
		}
		racing.Wait()
		_, err := try(journals[0], "other")
		require.True(t, fault.Is(err, fault.Invalid), "%v", err)
	})
}

func TestAWatcherHearsOfAnotherReplicasAppendWithNoBus(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		journals := replicas(t, at)
		watch := journals[0].Watch(key)
		defer watch.Close()
		_, err := watch.Session(t.Context())
		require.NoError(t, err)
		changed := watch.Changed()
		_, err = journals[1].Append(t.Context(), key, reset)
		require.NoError(t, err)
		select {
		case <-changed:
		case <-time.After(time.Minute):
			t.Fatal("the watcher was not woken")
		}
		session, err := watch.Session(t.Context())
		require.NoError(t, err)
		require.EqualValues(t, 1, session.Generation)
	})
}
