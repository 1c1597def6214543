// Command overload floods one embedded server with new turns, at a multiple of the rate that it sustains, while
// approvers and another tenant go on working.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/bench/usage"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const probeEvery = 50 * time.Millisecond

func main() {
	times := flag.Float64("times", 10, "the flood's rate, as a multiple of the sustained rate of cycles")
	length := flag.Duration("for", 20*time.Second, "how long the flood lasts")
	flag.Parse()
	debug.SetGCPercent(400) // The flood shares its cores with the server.
	if err := run(context.Background(), *times, *length); err != nil {
		log.Fatal(err)
	}
}

func say(measure, format string, args ...any) {
	fmt.Printf("%-32s %s\n", measure, fmt.Sprintf(format, args...))
}

func run(ctx context.Context, times float64, length time.Duration) error {
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	program, err := deployment.Build(yard.Dir)
	if err != nil {
		return err
	}
	server, err := reins.Deploy(ctx, yard, deployment.Options{Program: program})
	if err != nil {
		return err
	}
	defer server.Close()
	probes, err := prepareProbes(ctx, server, int(length/probeEvery))
	if err != nil {
		return err
	}
	sustained, err := cycle.Measure(ctx, server, 64, cycle.For(3*time.Second))
	if err != nil {
		return err
	}
	pid := server.Deployment.Nodes[0].PID()
	say("sustained", "%.0f cycles/s in %d MiB", sustained.Rate, usage.Memory(pid)>>20)

	flooding, stop := context.WithTimeout(ctx, length)
	defer stop()
	var beside sync.WaitGroup
	for _, p := range probes {
		beside.Go(func() { p.run(ctx, flooding.Done()) })
	}
	var memory []int64
	beside.Go(func() {
		for ; flooding.Err() == nil; time.Sleep(length / 40) {
			memory = append(memory, usage.Memory(pid)>>20)
		}
	})
	err = flood(ctx, server.Deployment, times*sustained.Rate, length)
	if beside.Wait(); err != nil {
		return err
	}
	say("most memory", "%d MiB in the first half, %d MiB in the second", slices.Max(memory[:len(memory)/2]), slices.Max(memory[len(memory)/2:]))
	for _, p := range probes {
		say(p.name, "%d: %s, %d failed", len(p.times), cycle.Spread(p.times), p.failed)
	}
	ended := time.Now()
	if err := server.Settle(ctx); err != nil {
		return err
	}
	say("inbox and audit log caught up", "after %s", time.Since(ended).Round(time.Millisecond))
	return nil
}
