package main

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// heapFloor makes the collector wait for more garbage. The live heap is so small that it would otherwise run
	// many times a second. The pages are never touched, and so take no memory themselves.
	heapFloor = 24 << 20
	// A server that allocates under quietBytes in a second is at rest.
	quietBytes = 1 << 20
)

// tendHeap trades memory for speed while the server is busy, and gives it back when the work ends.
func tendHeap(ctx context.Context) {
	defer runtime.KeepAlive(make([]byte, heapFloor))
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	ticks := time.NewTicker(time.Second)
	defer ticks.Stop()
	for previous, freedAt := uint64(0), uint64(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		if now-previous < quietBytes && now-freedAt > heapFloor {
			debug.FreeOSMemory()
			freedAt = now
		}
		previous = now
	}
}
