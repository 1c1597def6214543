package reins_test

import (
	"io"
	"log/slog"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/internal/server"
)

// BenchmarkCycle has the server in this process, so that -cpuprofile sees it.
func BenchmarkCycle(b *testing.B) {
	for _, over := range []string{"gRPC", "REST"} {
		b.Run(over, func(b *testing.B) {
			running, err := server.Start(b.Context(), server.Config{
				Data: b.TempDir(), HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", Log: slog.New(slog.NewTextHandler(io.Discard, nil)),
			})
			require.NoError(b, err)
			defer running.Close()
			prepared, err := reins.Prepare(b.Context(), running.GRPCAddr(), running.HTTPAddr(), running.AdminToken(), b.TempDir())
			require.NoError(b, err)
			defer prepared.Close()
			var system cycle.System = prepared
			if over == "REST" {
				system = prepared.OverREST()
			}
			var started atomic.Int64
			b.ResetTimer()
			result, err := cycle.Measure(b.Context(), system, 64, func() bool { return started.Add(1) <= int64(b.N) })
			b.StopTimer()
			require.NoError(b, err)
			b.ReportMetric(result.Rate, "cycles/s")
		})
	}
}
