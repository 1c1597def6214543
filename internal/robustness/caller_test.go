//go:build linux

package robustness

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/internal/promise"
)

// robot is each tenant's admin. It runs the agents and makes the asks.
const robot = "robot"

func deciders() []string { return []string{"ann", "bob", "cy"} }

// tenant is one tenant's credentials and its history so far.
type tenant struct {
	name, workspace string
	secrets         map[string]string
	neighbour       *tenant
	// decided counts the decisions that were acknowledged.
	decided atomic.Int64

	mu      sync.Mutex
	history promise.Tenant
}

func (t *tenant) record(change func(*promise.Tenant)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(&t.history)
}

func (t *tenant) as(ctx context.Context, principal string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+t.secrets[principal])
}

// caller is one goroutine of a tenant's traffic.
type caller struct {
	*trial
	*tenant
	*rand.Rand
}

// together runs each of some actions as a caller of its own, and waits for them.
func (c caller) together(actions ...func(caller)) {
	var all sync.WaitGroup
	for _, action := range actions {
		other := caller{c.trial, c.tenant, rand.New(rand.NewPCG(c.Uint64(), c.Uint64()))}
		all.Go(func() { action(other) })
	}
	all.Wait()
}

func (c caller) chance(percent int) bool { return c.IntN(100) < percent }

func (c caller) upTo(most time.Duration) time.Duration { return time.Duration(c.Int64N(int64(most))) }

func pick[T any](random *rand.Rand, items []T) T { return items[random.IntN(len(items))] }

// attempt makes a call, and notes in it what the reply said.
type attempt func(context.Context, *client.Client, *promise.Call) error

// try makes one attempt at any gateway and records it. expected lists the refusals that the call may get.
func (c caller) try(call promise.Call, do attempt, expected ...client.Code) promise.Call {
	timeout := 10 * time.Second
	if !c.quiet && c.chance(5) { // The client hangs up, perhaps in mid-commit.
		timeout = c.upTo(10 * time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	from := c.tenant
	if call.Op == promise.Trespass {
		from = c.neighbour
	}
	if ctx = from.as(ctx, call.By); call.Key != "" {
		ctx = client.WithIdempotencyKey(ctx, call.Key)
	}
	call.Start = time.Since(c.began)
	err := do(ctx, pick(c.Rand, c.gateways), &call)
	call.End = time.Since(c.began)
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		call.Code, call.Resolution = refusal.Code, refusal.Resolution
		c.refusals.Store(refusal.Message, true)
	} else if err != nil {
		call.Code = client.Unavailable
	}
	if err != nil && !call.Unknown() && !slices.Contains(expected, call.Code) {
		c.abort("%s %v %s: %s: %v", call.Op, call.Turn, call.PendingID, call.Code, err)
	}
	c.record(func(history *promise.Tenant) { history.Calls = append(history.Calls, call) })
	return call
}

// insist repeats a call until its outcome is known, or the trial is over.
func (c caller) insist(call promise.Call, do attempt, expected ...client.Code) promise.Call {
	for {
		if told := c.try(call, do, expected...); !told.Unknown() || c.ctx.Err() != nil {
			return told
		}
		c.pause(c.upTo(100 * time.Millisecond))
	}
}
