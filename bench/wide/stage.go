package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/errgroup"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/bench/reins"
	"github.com/reins-dev/reins/bench/usage"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const (
	mostRuns = 15
	// enough is the time after which a measure is not repeated.
	enough = 500 * time.Millisecond
)

// stage is a scene at one size. After its first failure it does nothing more.
type stage struct {
	*reins.Server
	settings
	ctx   context.Context
	size  int
	yard  *servers.Yard
	times *table
	err   error

	browser   context.Context
	assistant *mcp.ClientSession
	cleanups  []func()
	// exited is the CPU time of the commands that have ended.
	exited time.Duration
}

// job does something and checks its result.
type job func() error

func (s *stage) do(work job) {
	if s.err == nil {
		s.err = work()
	}
}

// Cleanup runs a function when the scene ends.
func (s *stage) Cleanup(undo func()) { s.cleanups = append(s.cleanups, undo) }

func (s *stage) clear() {
	for _, undo := range slices.Backward(s.cleanups) {
		undo()
	}
}

func (s *stage) stopwatch() func() time.Duration {
	if !s.cpu {
		began := time.Now()
		return func() time.Duration { return time.Since(began) }
	}
	used := func() time.Duration {
		total := s.exited
		for _, pid := range usage.Tree(os.Getpid()) {
			total += usage.CPU(pid)
		}
		return total
	}
	// Reading the counters takes time too.
	first, before := used(), used()
	return func() time.Duration { return max(0, used()-before-(before-first)) }
}

func (s *stage) took(work job) time.Duration {
	elapsed := s.stopwatch()
	s.do(work)
	return elapsed()
}

func median(times []time.Duration) time.Duration { return cycle.Percentile(times, 50) }

// time enters the median of several runs of a job.
func (s *stage) time(feature string, by way, work job) {
	s.timeFresh(feature, by, func() job { return work })
}

// timeFresh is time for a job that uses something up. Making the job is not timed.
func (s *stage) timeFresh(feature string, by way, fresh func() job) {
	s.repeat(feature, by, mostRuns, fresh)
}

// timeOnce is time for a job over gRPC that cannot be repeated.
func (s *stage) timeOnce(feature string, work job) {
	s.repeat(feature, overGRPC, 1, func() job { return work })
}

func (s *stage) repeat(feature string, by way, most int, fresh func() job) {
	s.do(func() error { return s.Settle(s.ctx) })
	var times []time.Duration
	for began := time.Now(); s.err == nil && len(times) < most && (len(times) == 0 || time.Since(began) < enough); {
		if times = append(times, s.took(fresh())); s.err != nil {
			s.err = fmt.Errorf("%s (%s): %w", feature, by, s.err)
		}
	}
	if s.err == nil {
		s.times.add(feature, by, median(times))
	}
}

// concurrently does something so many times, from 64 clients.
func concurrently(count int, each func(i int) error) job {
	return func() error {
		var all errgroup.Group
		all.SetLimit(64)
		for i := range count {
			all.Go(func() error { return each(i) })
		}
		return all.Wait()
	}
}

// expect fails unless a call succeeded and gave what is wanted.
func expect[T comparable](err error, got, want T) error {
	if err == nil && got != want {
		return fmt.Errorf("got %.200v, not %.200v", fmt.Sprint(got), fmt.Sprint(want))
	}
	return err
}

// holds fails unless a text has a mark at least so many times.
func holds(err error, text, mark string, count int) error {
	if found := strings.Count(text, mark); err == nil && found < count {
		return fmt.Errorf("%q is there %d times, not %d, in: %.300s", mark, found, count, text)
	}
	return err
}

func (s *stage) folder() (path string) {
	s.do(func() (err error) {
		path, err = s.yard.Mkdir("wide")
		return err
	})
	return path
}

func (s *stage) file(folder, name, content string) string {
	path := filepath.Join(folder, name)
	s.do(func() error { return os.WriteFile(path, []byte(content), 0o600) })
	return path
}

func (s *stage) apply(agent, plan string) job {
	return func() error {
		reply, err := s.Runtime.ApplyAgent(s.ctx, &runtimev1.ApplyAgentRequest{Agent: agent, Plan: plan})
		return expect(err, reply.GetAgent().GetName(), agent)
	}
}

// scripted is the plan of an agent whose model plays some replies, and then says "done".
func scripted(more string, replies ...string) string {
	return fmt.Sprintf("%s\nbudget: {requests: 100000, toolCalls: 100000}\nharness: {kind: native, model: {provider: scripted, script: [%s]}}",
		more, strings.Join(append(replies, "{text: done}"), ",\n "))
}
