// Command bench measures the approval cycle on the built program, with auth, fsync, the inbox and the audit log on.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

var shapes = map[string]deployment.Options{
	"embedded": {},
	"postgres": {Shared: true},
	"cluster":  {Replicas: 2},
}

const row = "%-9s %-5s %7v %9v %8v %8v\n"

func main() {
	modes := flag.String("modes", "embedded,postgres,cluster",
		"embedded: one process on SQLite; postgres: one process on PostgreSQL and Redis; cluster: two processes of each role")
	length := flag.Duration("for", 10*time.Second, "the length of a run")
	repeats := flag.Int("repeats", 3, "how many runs give each median")
	clients := flag.Int("clients", 0, "only this many clients, instead of 1 and 64")
	flag.Parse()
	loads := []int{1, 64}
	if *clients > 0 {
		loads = []int{*clients}
	}
	if err := run(strings.Split(*modes, ","), loads, *length, *repeats); err != nil {
		log.Fatal(err)
	}
}

func run(modes []string, loads []int, length time.Duration, repeats int) error {
	if i := slices.IndexFunc(modes, func(mode string) bool { _, known := shapes[mode]; return !known }); i >= 0 {
		return fmt.Errorf("there is no mode %q", modes[i])
	}
	build, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer build.Close()
	program, err := deployment.Build(build.Dir)
	if err != nil {
		return err
	}
	fmt.Printf(row, "mode", "over", "clients", "cycles/s", "p50 ms", "p99 ms")
	for _, mode := range modes {
		if err := measure(context.Background(), mode, program, loads, length, repeats); err != nil {
			return fmt.Errorf("%s: %w", mode, err)
		}
	}
	return nil
}

func measure(ctx context.Context, mode, program string, loads []int, length time.Duration, repeats int) error {
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	options := shapes[mode]
	options.Program = program
	server, err := reins.Deploy(ctx, yard, options)
	if err != nil {
		return err
	}
	defer server.Close()
	systems := map[string]cycle.System{"gRPC": server, "REST": server.OverREST()}
	for _, over := range []string{"gRPC", "REST"} {
		for _, clients := range loads {
			results := make([]cycle.Result, repeats)
			for i := range results {
				if results[i], err = cycle.Measure(ctx, systems[over], clients, cycle.For(length)); err != nil {
					return err
				}
			}
			median := cycle.Median(results)
			fmt.Printf(row, mode, over, clients, int(median.Rate), milliseconds(median.P50), milliseconds(median.P99))
		}
	}
	return server.Verify(ctx)
}

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()*1000) }
