package engine

import (
	"context"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

const (
	leasePeriod = 6 * time.Second
	renewEvery  = 500 * time.Millisecond
	// settleFor lets the others renew after an outage of the database, in which every lease ran out.
	settleFor = 2 * time.Second
)

// keepLease shows the other replicas that this one lives, and takes over the turns of those that do not.
func (e *Engine) keepLease(ctx context.Context) {
	if !e.Journal.Shared() {
		return
	}
	var steadySince, lastRenewed time.Time
	for ; ctx.Err() == nil; pause(ctx, renewEvery) {
		leases, err := e.Journal.Renew(ctx, leasePeriod)
		if err != nil {
			continue
		}
		if time.Since(lastRenewed) > settleFor {
			steadySince = time.Now()
		}
		lastRenewed = time.Now()
		alive, spared := map[string]bool{}, map[string]bool{}
		for _, lease := range leases {
			alive[lease.Replica] = lease.Alive
			spared[lease.Replica] = lease.Alive || !lease.Released && time.Since(steadySince) < settleFor
		}
		e.alive.Store(&alive)
		if e.draining.Err() == nil {
			// A long takeover must not delay the next renewal. What is left is found again.
			sweeping, stop := context.WithTimeout(ctx, time.Second)
			_ = e.sweep(sweeping, spared)
			stop()
		}
	}
	releasing, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer stop()
	if err := e.Journal.Release(releasing); err != nil {
		e.Log.Warn("the lease was not released, so other replicas will wait for it to run out", "error", err)
	}
}

// sweep drives the running turns that this replica owns, and takes those that any replica can run from owners
// that are not spared. Before the leases are known, spared is nil.
func (e *Engine) sweep(ctx context.Context, spared map[string]bool) error {
	running, err := e.Journal.RunningSessions(ctx)
	if err != nil {
		return err
	}
	for _, found := range running {
		turn := found.State.Turn
		switch {
		case turn.Runner == e.Replica:
			e.wake(found.Key, found.State.Last, found.State)
		case turn.Home == "" && !spared[turn.Runner] && (spared != nil || !e.Journal.Shared()):
			if _, err := e.Journal.Append(ctx, found.Key, e.takeFrom(turn.Runner)); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeFrom begins a new epoch, after which the old owner's appends are refused even if it was only frozen.
func (e *Engine) takeFrom(dead string) journal.Command {
	return func(tx *journal.Tx) error {
		if turn := tx.Session.Turn; journal.Owner(tx.Session) == dead && turn.Home == "" {
			tx.Emit(&runtimev1.TurnAssigned{TurnId: turn.Id, Replica: e.Replica})
		}
		return nil
	}
}

// WaitingFor returns the replica that a turn cannot go on without, while that replica is down.
func (e *Engine) WaitingFor(turn *runtimev1.TurnState) string {
	home, alive := turn.GetHome(), e.alive.Load()
	if home == e.Replica || e.Journal.Shared() && (alive == nil || (*alive)[home]) {
		return ""
	}
	return home
}
