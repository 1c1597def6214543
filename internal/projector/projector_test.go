package projector

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

// each runs a test on both stores, beside the others.
func each(t *testing.T, test func(*testing.T, sqldb.Location)) {
	t.Parallel()
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		t.Parallel()
		test(t, at)
	})
}

func TestRivalLeadersOnAnUnrulyBusApplyEachEntryOnce(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			each(t, func(t *testing.T, at sqldb.Location) {
				random := rand.New(rand.NewPCG(seed, 1))
				r := newRig(t, at, &unruly{Bus: bus.NewMemory(), random: rand.New(rand.NewPCG(seed, 2))})
				first, _ := r.start(usurper{r.db})
				second, _ := r.start(usurper{&flaky{DB: r.db}})
				third, _ := r.start(follower{r.db})
				for range 200 {
					r.write([]bool{random.IntN(3) > 0, random.IntN(3) > 0, true}[:1+random.IntN(3)]...)
					if random.IntN(20) == 0 {
						r.synced([]*Projector{first, second, third}[random.IntN(3)])
					}
				}
				r.settled()
			})
		})
	}
}

func TestFailedWritesAreRetriedWhetherOrNotTheyCommitted(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, bus.NewMemory())
		p, _ := r.start(&flaky{DB: r.db})
		for range 6 {
			r.write(true, false, true)
			r.synced(p)
		}
	})
}

func TestAStaleLeaderIsFenced(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, bus.NewMemory())
		p, _ := r.start(r.db)
		r.write(true)
		r.synced(p)
		stale := &batch{}
		stale.add(p.sift(parkEntry()))
		require.ErrorIs(t, p.commit(t.Context(), stale), errOvertaken)
		r.synced(p)
	})
}

func TestAWorkingBusSparesTheRuntime(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, bus.NewMemory())
		p, _ := r.start(r.db)
		r.write(true)
		r.synced(p)
		before := r.journal.Calls().Reads
		const writes = 20
		for range writes {
			r.write(false, true)
			r.settled()
		}
		// A check of the head can come between a commit and its message.
		assert.Less(t, r.journal.Calls().Reads-before, writes/2)
	})
}

func TestNothingNeedsTheBus(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, dead{bus.NewMemory()})
		leader, _ := r.start(r.db)
		other, _ := r.start(follower{r.db})
		for _, p := range []*Projector{leader, other, other} {
			r.write(true)
			r.synced(p)
		}
		assert.Equal(t, deafCheckEvery, leader.interval(), "it has noticed, and looks more often")

		enough := errors.New("enough")
		assert.Equal(t, enough, other.Watch(t.Context(), func(int64) error {
			if len(r.seen()) == 4 {
				return enough
			}
			if len(r.wanted) < 4 {
				r.write(true)
			}
			return nil
		}))
	})
}

func TestAnotherReplicaTakesOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, sqltest.Postgres(t), bus.NewMemory())
	first, stop := r.start(r.db)
	r.write(true)
	r.synced(first)
	second, _ := r.start(r.db)
	r.write(true)
	r.synced(second)
	stop()
	r.write(true)
	r.synced(second)
}

func TestARuntimeOutageLosesNothing(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, bus.NewMemory())
		r.journal.SetDown(true)
		p, _ := r.start(r.db)
		for range 2 {
			r.write(true, true)
			assert.True(t, fault.Is(p.Sync(t.Context()), fault.Unavailable))
			require.NoError(t, p.Ready(t.Context()))
			r.journal.SetDown(false)
			r.settled()
			r.journal.SetDown(true)
		}
	})
}

func TestLostCommitsAreAppliedAgain(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, bus.NewMemory())
		p, _ := r.start(r.db)
		r.write(true)
		r.synced(p)
		durable, err := p.stored(t.Context())
		require.NoError(t, err)
		lose := func() {
			require.NoError(t, r.db.Write(t.Context(), func(tx sqldb.Tx) error {
				tx.Exec(`UPDATE progress SET position = $1, stamp = $2`, durable.position, durable.stamp)
				tx.Exec(`DELETE FROM seen WHERE position > $1`, durable.position)
				return nil
			}))
		}
		r.write(true, true)
		r.synced(p)
		lose()
		r.synced(p)
		lose()
		r.settled()
	})
}

func TestEntriesThatFillAReplyDoNotStallCatchingUp(t *testing.T) {
	each(t, func(t *testing.T, at sqldb.Location) {
		r := newRig(t, at, bus.NewMemory())
		for position := range int64(4) {
			entry := parkEntry()
			entry.Session = strings.Repeat("x", batchBytes)
			r.journal.Append(entry)
			r.wanted = append(r.wanted, position+1)
		}
		p, _ := r.start(r.db)
		r.synced(p)
	})
}

func TestAnotherJournalIsRefused(t *testing.T) {
	t.Parallel()
	for cause, swap := range map[string]func(*rig){
		"it is journal j_second": func(r *rig) { r.journal.Rewind("j_second", 3); r.journal.Append(parkEntry()) },
		"it ends at position 2":  func(r *rig) { r.journal.Rewind("j_first", 2) },
		"its entry 3 is not": func(r *rig) {
			r.journal.Rewind("j_first", 2)
			later := parkEntry()
			later.At = timestamppb.New(time.Now().Add(time.Hour))
			r.journal.Append(later, parkEntry())
		},
	} {
		t.Run(cause, func(t *testing.T) {
			each(t, func(t *testing.T, at sqldb.Location) {
				r := newRig(t, at, bus.NewMemory())
				p, _ := r.start(r.db)
				r.write(true, true, true)
				r.synced(p)
				watched := make(chan error)
				go func() { watched <- p.Watch(t.Context(), func(int64) error { return nil }) }()

				r.journal.SetDown(true)
				require.Error(t, p.Sync(t.Context()))
				swap(r)
				r.journal.SetDown(false)
				require.ErrorContains(t, p.Sync(t.Context()), cause)
				require.ErrorContains(t, p.Ready(t.Context()), cause)
				require.ErrorContains(t, <-watched, cause)
				assert.Equal(t, r.wanted, r.seen())
			})
		})
	}
}

func TestCallersShareARoundButNeverOneThatHasBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r rounds
		var runs atomic.Int64
		release := make(chan struct{})
		run := func() error {
			n := runs.Add(1)
			<-release
			return fmt.Errorf("run %d", n)
		}
		var callers sync.WaitGroup
		callers.Go(func() { assert.EqualError(t, r.join(t.Context(), run), "run 1") })
		synctest.Wait()
		for range 100 {
			callers.Go(func() { assert.EqualError(t, r.join(t.Context(), run), "run 2") })
		}
		impatient, leave := context.WithCancel(t.Context())
		leave()
		require.ErrorIs(t, r.join(impatient, run), context.Canceled)
		synctest.Wait()
		close(release)
		callers.Wait()
	})
}

func TestTelemetry(t *testing.T) {
	spans, metrics := tracetest.NewSpanRecorder(), sdkmetric.NewManualReader()
	otel.SetTracerProvider(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)))
	otel.SetMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(metrics)))
	lagIs := func(want int64) func() bool {
		return func() bool {
			var collected metricdata.ResourceMetrics
			return metrics.Collect(t.Context(), &collected) == nil && len(collected.ScopeMetrics) == 1 &&
				collected.ScopeMetrics[0].Metrics[0].Data.(metricdata.Gauge[int64]).DataPoints[0].Value == want
		}
	}
	r := newRig(t, sqldb.Location{Dir: t.TempDir()}, bus.NewMemory())
	traced := parkEntry()
	traced.Traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	r.journal.Append(traced, parkEntry())

	_, stop := r.start(follower{r.db})
	r.eventually(lagIs(2))
	stop()
	r.start(r.db)
	r.eventually(lagIs(0))
	r.eventually(func() bool { return len(spans.Ended()) > 0 })
	require.Len(t, spans.Ended(), 1)
	assert.Equal(t, trace.SpanKindConsumer, spans.Ended()[0].SpanKind())
	assert.Equal(t, "0af7651916cd43dd8448eb211c80319c", spans.Ended()[0].SpanContext().TraceID().String())
	assert.Equal(t, "b7ad6b7169203331", spans.Ended()[0].Parent().SpanID().String())
}
