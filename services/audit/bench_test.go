package audit

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client/verify"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
)

func BenchmarkProjectACycle(b *testing.B) {
	journaltest.Stores(b, func(b *testing.B, at sqldb.Location) {
		journaltest.Project(b, newWorld(b).open(at).db, project)
	})
}

// BenchmarkRecord has a caller on each core send batches of 1,000 events, each synced to disk.
func BenchmarkRecord(b *testing.B) {
	journaltest.Stores(b, func(b *testing.B, at sqldb.Location) {
		const perBatch = 1000
		w := newWorld(b)
		s, _ := w.start(at)
		var batches atomic.Int64
		b.ResetTimer()
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				_, err := s.RecordEvents(w.as("acme"), handoffs(fmt.Sprintf("%09d", batches.Add(1)), perBatch))
				assert.NoError(b, err)
			}
		})
		b.ReportMetric(float64(b.N*perBatch)/b.Elapsed().Seconds(), "entries/s")
	})
}

func BenchmarkAMillion(b *testing.B) {
	journaltest.Stores(b, func(b *testing.B, at sqldb.Location) {
		const cycles = 200_000
		w := newWorld(b)
		ctx := w.as("acme")
		s, _ := w.start(at)
		first := journaltest.Fill(b, s.db, project, cycles)
		checkpoint := checkpointOf(ctx, b, s)
		require.EqualValues(b, 1_000_000, checkpoint.Size)

		measure := func(name string, do func() error) {
			b.Run(name, func(b *testing.B) {
				b.ReportAllocs()
				var times []time.Duration
				for b.Loop() {
					began := time.Now()
					require.NoError(b, do())
					times = append(times, time.Since(began))
				}
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			})
		}
		export := exportOf(ctx, b, s).Bytes()
		measure("verify", func() error { _, err := verify.Export(bytes.NewReader(export), checkpoint); return err })
		measure("proof", func() error {
			_, err := s.GetProof(ctx, &auditv1.GetProofRequest{Seq: 1 + rand.Int64N(checkpoint.Size)})
			return err
		})
		measure("consistency", func() error {
			_, err := s.GetCheckpoint(ctx, &auditv1.GetCheckpointRequest{Extends: 1 + rand.Int64N(checkpoint.Size)})
			return err
		})
		measure("receipt", func() error {
			_, err := s.GetReceipt(ctx, &auditv1.GetReceiptRequest{PendingId: first.GetId()})
			return err
		})
		for name, request := range map[string]*auditv1.ListEntriesRequest{
			"all": {}, "pending": {PendingId: first.GetId()}, "agent and kind": {Agent: "agent-1", Kind: "request.decided"},
			"absent kind": {Kind: "token"}, "actor and absent kind": {Actor: "ana", Kind: "token"}, "until": {Until: first.GetParkedAt()},
		} {
			request.NewestFirst = true
			measure("page of "+name, func() error { _, err := s.ListEntries(ctx, request); return err })
		}
	})
}
