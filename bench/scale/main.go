// Command scale measures one embedded server when it is idle, watched, and full of parked turns.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os/exec"
	"regexp"
	"runtime/debug"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/bench/usage"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

type bench struct {
	*reins.Server
	ctx     context.Context
	program string
	parked  int
}

func main() {
	parked := flag.Int("parked", 1_000_000, "how many turns to leave parked")
	only := flag.String("only", "", "a regular expression for the steps to take: idle, rate, watchers, fill, pages, command, catch-up, restart")
	program := flag.String("program", "", "a reins to measure, instead of one built from this checkout")
	flag.Parse()
	debug.SetGCPercent(800) // The clients' collector would take the server's cores.
	if err := run(*parked, regexp.MustCompile(*only), *program); err != nil {
		log.Fatal(err)
	}
}

func run(parked int, only *regexp.Regexp, program string) error {
	yard, err := servers.NewYard()
	if err != nil {
		return err
	}
	defer yard.Close()
	b := &bench{ctx: context.Background(), parked: parked, program: program}
	if program == "" {
		if b.program, err = deployment.Build(yard.Dir); err != nil {
			return err
		}
	}
	if b.Server, err = reins.Deploy(b.ctx, yard, deployment.Options{Program: b.program}); err != nil {
		return err
	}
	defer b.Close()
	for _, step := range []struct {
		name string
		take func() error
	}{
		{"idle", b.idle}, {"rate", b.rate}, {"watchers", b.watchers}, {"fill", b.fill}, {"pages", b.pages},
		{"command", b.command}, {"catch-up", b.catchUp}, {"rate", b.rate}, {"restart", b.restart},
	} {
		if !only.MatchString(step.name) {
			continue
		}
		if err := step.take(); err != nil {
			return err
		}
	}
	return b.Verify(b.ctx)
}

func say(measure, format string, args ...any) {
	fmt.Printf("%-44s %s\n", measure, fmt.Sprintf(format, args...))
}

func (b *bench) pid() int { return b.Deployment.Nodes[0].PID() }

func (b *bench) idle() error {
	const length = 10 * time.Second
	before := usage.CPU(b.pid())
	time.Sleep(length)
	say("idle", "%.3f%% of a core", 100*(usage.CPU(b.pid())-before).Seconds()/length.Seconds())
	return nil
}

func (b *bench) rate() error {
	result, err := cycle.Measure(b.ctx, b.Server, 64, cycle.For(10*time.Second))
	say("cycles with 64 clients", "%.0f/s", result.Rate)
	return err
}

func (b *bench) fill() error {
	began := time.Now()
	err := cycle.ParkMany(b.ctx, b.Server, b.parked)
	say(fmt.Sprint("parking ", b.parked), "%s, then %d MiB", time.Since(began).Round(time.Second), usage.Memory(b.pid())>>20)
	return err
}

// timed returns the sorted times of an operation.
func timed(count int, operation func() error) ([]time.Duration, error) {
	times := make([]time.Duration, count)
	for i := range times {
		began := time.Now()
		if err := operation(); err != nil {
			return nil, err
		}
		times[i] = time.Since(began).Round(10 * time.Microsecond)
	}
	return times, nil
}

func (b *bench) pages() error {
	for _, filter := range []*supervisev1.ListPendingRequest{
		{}, {Status: "all"}, {Status: "answered"}, {Status: "retired"}, {Agent: "bench"}, {Agent: "nobody"},
		{Session: "run-000000007", Status: "all"}, {Agent: "bench", Source: "slack"}, {IdPrefix: "p_"},
	} {
		name := fmt.Sprintf("page {%v}", filter)
		times, err := timed(300, func() error {
			page, err := b.Inbox.ListPending(b.ctx, filter)
			filter.Cursor = page.GetNext()
			return err
		})
		if err != nil {
			return err
		}
		say(name, "p99 %s", cycle.Percentile(times, 99))
	}
	return nil
}

func (b *bench) command() error {
	times, err := timed(21, func() error {
		command := exec.Command(b.program, "inbox", "pending")
		command.Env = []string{"REINS_ADDR=" + b.Deployment.GRPC, "REINS_TOKEN=" + b.Deployment.AdminToken}
		return command.Run()
	})
	if err == nil {
		say("reins inbox pending, as a process", "p50 %s", cycle.Percentile(times, 50))
	}
	return err
}

func (b *bench) restart() error {
	b.Deployment.Kill()
	times, err := timed(1, b.Deployment.Start)
	if err == nil {
		say("ready after kill -9", "%s", times[0])
	}
	time.Sleep(3 * time.Second) // The client reconnects.
	return err
}
