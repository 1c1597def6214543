// Package cycle measures the approval cycle: start a run, hear that it has parked, approve it, see it complete.
package cycle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// The workload's fixed texts.
var (
	Prompt     = strings.Repeat("Please read the report. ", 9)[:200]
	ToolResult = strings.Repeat("0123456789abcdef", 64)
	LastWords  = "The report is read."
)

// System is something that can do the cycle. Its methods are called concurrently, and check what they get back.
type System interface {
	// Park starts a run with a new id, and returns once it has parked durably, with the way to approve it.
	// approve returns when the run has completed.
	Park(ctx context.Context, id string) (approve func(context.Context) error, err error)
	// Settle returns when all that the system keeps beside the runs has caught up with them.
	Settle(ctx context.Context) error
}

// Result is one measurement. Latency is from sending the approval to seeing the completion.
type Result struct {
	Cycles   int
	Rate     float64
	P50, P99 time.Duration
}

var runs atomic.Int64

func nextID() string { return fmt.Sprintf("run-%09d", runs.Add(1)) }

// ParkMany leaves a number of runs parked.
func ParkMany(ctx context.Context, system System, count int) error {
	var started atomic.Int64
	loops, running := errgroup.WithContext(ctx)
	for range 64 {
		loops.Go(func() (err error) {
			for err == nil && started.Add(1) <= int64(count) {
				_, err = system.Park(running, nextID())
			}
			return err
		})
	}
	if err := loops.Wait(); err != nil {
		return err
	}
	return system.Settle(ctx)
}

// Measure keeps a number of clients in a closed loop for as long as more says so.
func Measure(ctx context.Context, system System, clients int, more func() bool) (Result, error) {
	var mu sync.Mutex
	var latencies []time.Duration
	loops, running := errgroup.WithContext(ctx)
	began := time.Now()
	for range clients {
		loops.Go(func() error {
			for more() {
				approve, err := system.Park(running, nextID())
				if err != nil {
					return err
				}
				approved := time.Now()
				if err := approve(running); err != nil {
					return err
				}
				mu.Lock()
				latencies = append(latencies, time.Since(approved))
				mu.Unlock()
			}
			return nil
		})
	}
	if err := loops.Wait(); err != nil {
		return Result{}, err
	}
	if err := system.Settle(ctx); err != nil || len(latencies) == 0 {
		return Result{}, err
	}
	count := len(latencies)
	return Result{count, float64(count) / time.Since(began).Seconds(), Percentile(latencies, 50), Percentile(latencies, 99)}, nil
}

// Percentile returns the time that so many percent of the times are below. It sorts them.
func Percentile(times []time.Duration, percent int) time.Duration {
	slices.Sort(times)
	return times[len(times)*percent/100]
}

// Spread gives the median and the 99th percentile in words, to the millisecond.
func Spread(times []time.Duration) string {
	if len(times) == 0 {
		return "none"
	}
	return fmt.Sprintf("p50 %s, p99 %s", Percentile(times, 50).Round(time.Millisecond), Percentile(times, 99).Round(time.Millisecond))
}

// For returns a "more" that lasts a length of time.
func For(d time.Duration) func() bool {
	end := time.Now().Add(d)
	return func() bool { return time.Now().Before(end) }
}

// Median returns the result with the middle rate.
func Median(results []Result) Result {
	slices.SortFunc(results, func(a, b Result) int { return int(a.Rate - b.Rate) })
	return results[len(results)/2]
}
