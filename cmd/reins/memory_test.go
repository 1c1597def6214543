package main

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheCollectorsPaceFollowsTheLiveHeap(t *testing.T) {
	doubles := func() bool {
		runtime.GC()
		return heapMetric("/gc/gogc:percent") == 100
	}
	paceCollector(nil)
	large := make([]byte, garbageFloor)
	require.Eventually(t, doubles, time.Minute, time.Millisecond)
	runtime.KeepAlive(large)
	require.Eventually(t, func() bool { return !doubles() }, time.Minute, time.Millisecond)
}
