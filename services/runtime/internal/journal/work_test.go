package journal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

// work counts the queries that are made under its context, and their rows.
type work struct{ queries, rows int }

type workKey struct{}

func counting(t *testing.T) (context.Context, *work) {
	w := &work{}
	return context.WithValue(t.Context(), workKey{}, w), w
}

// countingDB also undoes a transaction when it is told to.
type countingDB struct {
	sqldb.DB
	failures chan error
}

func (db countingDB) Query(ctx context.Context, each func(sqldb.Scan) error, query string, args ...any) error {
	w, counted := ctx.Value(workKey{}).(*work)
	if !counted {
		w = &work{}
	}
	w.queries++
	return db.DB.Query(ctx, func(scan sqldb.Scan) error {
		w.rows++
		return each(scan)
	}, query, args...)
}

func (db countingDB) Write(ctx context.Context, fn func(sqldb.Tx) error) error {
	return db.DB.Write(ctx, func(tx sqldb.Tx) error {
		if err := fn(tx); err != nil || len(db.failures) == 0 {
			return err
		}
		return <-db.failures
	})
}

func eachCounted(t *testing.T, test func(*testing.T, *Journal)) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		db, err := sqldb.Open(t.Context(), at, Schema())
		require.NoError(t, err)
		j, err := openOn(t.Context(), countingDB{db, make(chan error, 1)}, Config{
			Bus: bus.NewMemory(), Replica: "one", Observe: func(*runtimev1.Entry, *runtimev1.SessionState) {}, Log: slog.Default(),
		})
		require.NoError(t, err)
		defer j.Close()
		test(t, j)
	})
}

func resetting(tx *Tx) error {
	tx.Emit(&runtimev1.SessionReset{})
	return nil
}

// many appends so many entries in one commit.
func many(t *testing.T, j *Journal, count int, each func(i int) (Key, Command)) {
	_, err := j.Append(t.Context(), Key{Tenant: "t"}, func(tx *Tx) error {
		for i := range count {
			tx.Then(each(i))
		}
		return nil
	})
	require.NoError(t, err)
}

func TestAnAgentsEntriesAreFoundWithoutReadingTheJournal(t *testing.T) {
	eachCounted(t, func(t *testing.T, j *Journal) {
		quiet, namesake := Key{"t", "quiet", "s"}, Key{"other", "quiet", "s"}
		want := []int64{spanSize - 1, spanSize, 5*spanSize - 1}
		many(t, j, 7*spanSize, func(i int) (Key, Command) {
			if slices.Contains(want, int64(i+1)) {
				return quiet, resetting
			}
			return namesake, resetting
		})
		// What a failed commit has noted is noted again.
		j.db.(countingDB).failures <- errors.New("the disk is full")
		_, err := j.Append(t.Context(), quiet, resetting)
		require.Error(t, err)
		state, err := j.Append(t.Context(), quiet, resetting)
		require.NoError(t, err)

		ctx, did := counting(t)
		var found []int64
		for position, more := int64(-1), true; more; {
			entries, err := j.AgentAfter(ctx, quiet.OfAgent(), position)
			require.NoError(t, err)
			for _, entry := range entries {
				if position = entry.Position; KeyOf(entry) == quiet {
					found = append(found, position)
				}
			}
			more = len(entries) > 0
		}
		require.Equal(t, append(want, state.Last), found)
		require.Less(t, did.rows, 4*spanSize)
	})
}

func TestListingTurnsTakesFewQueries(t *testing.T) {
	eachCounted(t, func(t *testing.T, j *Journal) {
		const count = 100
		key := Key{"t", "a", "s"}
		// The first half end one by one, and the rest together.
		many(t, j, count, func(i int) (Key, Command) {
			return key, func(tx *Tx) error {
				tx.Emit(&runtimev1.TurnSubmitted{TurnId: fmt.Sprint(i)})
				for k := range i + 1 {
					if k == i && i < count/2 || k >= count/2 && i == count-1 {
						tx.Emit(&runtimev1.TurnEnded{TurnId: fmt.Sprint(k), Error: fmt.Sprint("end ", k)})
					}
				}
				return nil
			}
		})
		state, err := j.Session(t.Context(), key)
		require.NoError(t, err)
		ctx, did := counting(t)
		turns, err := j.Turns(ctx, state, "", math.MaxInt64, count+1)
		require.NoError(t, err)
		endings, err := j.Endings(ctx, turns)
		require.NoError(t, err)
		require.Len(t, turns, count)
		for i, turn := range turns {
			require.Equal(t, fmt.Sprint("end ", count-1-i), endings.Of(turn).GetError())
		}
		require.LessOrEqual(t, did.queries, 5)
		require.LessOrEqual(t, did.rows, count+count/2+2)
		turns, err = j.Turns(ctx, state, "", state.First, count)
		require.NoError(t, err)
		require.Empty(t, turns)

		if !j.Shared() {
			plan, err := sqldb.All(ctx, j.db, func(scan sqldb.Scan) (step string, err error) {
				err = scan(new(int64), new(int64), new(int64), &step)
				return step, err
			}, "EXPLAIN QUERY PLAN "+selectLaterTurns, int64(1), int64(1), int64(1))
			require.NoError(t, err)
			require.Len(t, plan, 1, "a page must not sort the whole session")
			require.Contains(t, plan[0], "turns_later")
		}
	})
}

func TestAPageOfAgentsReadsNoMoreThanItNeeds(t *testing.T) {
	eachCounted(t, func(t *testing.T, j *Journal) {
		many(t, j, 100, func(i int) (Key, Command) {
			return Key{Tenant: "t", Agent: fmt.Sprintf("a%02d", i)}, func(tx *Tx) error {
				tx.Emit(&runtimev1.PlanApplied{})
				return nil
			}
		})
		ctx, did := counting(t)
		page, err := j.Agents(ctx, "t", func(string) bool { return true }, "a09", 5)
		require.NoError(t, err)
		require.Equal(t, "a14", page[4].Key.Agent)
		require.Equal(t, work{queries: 1, rows: 5}, *did)

		page, err = j.Agents(ctx, "t", func(name string) bool { return name == "a03" || name == "a99" }, "", 5)
		require.NoError(t, err)
		require.Len(t, page, 2)
	})
}
