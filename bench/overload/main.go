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
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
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
		say(p.name, "%s, %d failed", spread(p.times), p.failed)
	}
	ended := time.Now()
	if err := server.Settle(ctx); err != nil {
		return err
	}
	say("inbox and audit log caught up", "after %s", time.Since(ended).Round(time.Millisecond))
	return nil
}

// probe is something that a person does during the flood, over a connection of their own.
type probe struct {
	name   string
	do     func(context.Context) error
	times  []time.Duration
	failed int
}

func (p *probe) run(ctx context.Context, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(probeEvery):
		}
		began := time.Now()
		if err := p.do(ctx); err != nil {
			p.failed++
		}
		p.times = append(p.times, time.Since(began))
	}
}

func prepareProbes(ctx context.Context, server *reins.Server, count int) ([]*probe, error) {
	token, err := server.Runtime.CreateToken(ctx, &runtimev1.CreateTokenRequest{Name: "other", Tenant: "other", Scopes: []string{auth.Admin}})
	if err != nil {
		return nil, err
	}
	other, err := client.Dial(server.Deployment.GRPC, token.Secret)
	if err != nil {
		return nil, err
	}
	ask := &runtimev1.CreateAskRequest{Agent: "asker", Prompt: cycle.Prompt}
	open := make(chan string, count)
	for range count {
		asked, err := server.Runtime.CreateAsk(ctx, ask)
		if err != nil {
			return nil, err
		}
		open <- asked.Pending.Id
	}
	approval := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
	return []*probe{
		{name: "a decision", do: func(ctx context.Context) error {
			_, err := server.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: <-open, Decision: approval})
			return err
		}},
		{name: "a page of the inbox", do: func(ctx context.Context) error {
			_, err := server.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{})
			return err
		}},
		{name: "another tenant's ask", do: func(ctx context.Context) error {
			_, err := other.Runtime.CreateAsk(ctx, ask)
			return err
		}},
	}, nil
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "none"
	}
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[len(times)*percent/100].Round(time.Millisecond) }
	return fmt.Sprintf("%d: p50 %s, p99 %s", len(times), at(50), at(99))
}
