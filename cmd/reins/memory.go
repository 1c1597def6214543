package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// garbageFloor is the least that the collector waits for. The live heap is so small that it would otherwise run
	// many times a second.
	garbageFloor = 56 << 20
	// A server that allocates under quietBytes in a second is at rest.
	quietBytes = 1 << 20
)

func heapMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// tendHeap trades memory for speed while the server is busy, and gives it back when the work ends.
func tendHeap(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		paceCollector(nil)
	}
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for previous, freedAt := uint64(0), uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		now := heapMetric("/gc/heap/allocs:bytes")
		if now-previous < quietBytes && now-freedAt > 8*quietBytes {
			runtime.GC() // Pooled buffers outlive one collection.
			debug.FreeOSMemory()
			freedAt = now
		}
		previous = now
	}
}

// paceCollector runs again after each collection, which finds the object that it leaves behind. It takes a finalizer
// to be in time: a cleanup waits for the end of the sweep, while a heap that has grown runs on at a small one's percentage.
func paceCollector(**byte) {
	const leastHeap = 4 << 20
	roots := heapMetric("/gc/scan/stack:bytes") + heapMetric("/gc/scan/globals:bytes")
	debug.SetGCPercent(int(max(100, 100*garbageFloor/max(leastHeap, heapMetric("/gc/heap/live:bytes")+roots))))
	runtime.SetFinalizer(new(*byte), paceCollector)
}
