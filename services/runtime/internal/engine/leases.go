package engine

import (
	"context"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

const (
	leasePeriod = 6 * time.Second
	renewEvery  = 500 * time.Millisecond
	// settleFor lets the others renew after an outage of the database, in which every lease ran out.
	settleFor = 2 * time.Second
)

// leases is what one renewal learned of the replicas.
type leases struct {
	of map[string]journal.Lease
	// settled says that this replica has been renewing for long enough to believe that a lapsed lease is a death.
	settled bool
}

// renew is bounded so that a connection which has gone silent costs an attempt, and not the lease.
func (e *Engine) renew(ctx context.Context) ([]journal.Lease, error) {
	ctx, stop := context.WithTimeout(ctx, leasePeriod/2)
	defer stop()
	return e.Journal.Renew(ctx, leasePeriod, e.draining.Err() != nil)
}

// keepLease shows the other replicas that this one lives. It never waits for the journal, which another may hold.
func (e *Engine) keepLease(ctx context.Context) {
	var steadySince, lastRenewed time.Time
	for ; ctx.Err() == nil; _ = pause.For(ctx, renewEvery) {
		all, err := e.renew(ctx)
		if err != nil {
			continue
		}
		if time.Since(lastRenewed) > settleFor {
			steadySince = time.Now()
		}
		lastRenewed = time.Now()
		known := &leases{of: map[string]journal.Lease{}, settled: time.Since(steadySince) >= settleFor}
		for _, lease := range all {
			known.of[lease.Replica] = lease
		}
		e.leases.Store(known)
		select {
		case e.renewed <- struct{}{}:
		default:
		}
	}
	releasing, stop := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer stop()
	if err := e.Journal.Release(releasing); err != nil {
		e.Log.Warn("the lease was not released, so other replicas will wait for it to run out", "error", err)
	}
}

// takeOver sweeps after each renewal. What one sweep fails to take, the next finds again.
func (e *Engine) takeOver(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-e.renewed:
			_ = e.sweep(ctx, e.leases.Load())
		}
	}
}

// sweep drives the running turns that this replica owns, and takes those that their owners have left.
func (e *Engine) sweep(ctx context.Context, known *leases) error {
	running, err := e.Journal.RunningSessions(ctx)
	if err != nil {
		return err
	}
	var left []journal.Keyed[runtimev1.SessionState]
	for _, found := range running {
		turn := found.State.Turn
		if turn.Runner == e.Replica {
			// The state is not passed on: a driver may have moved the turn on, and ended, since it was read.
			e.wake(found.Key, found.State.Last, nil)
		} else if known.free(turn, known.of[turn.Runner]) {
			left = append(left, found)
		}
	}
	// A new epoch refuses the old owner's appends, even if it was only frozen. The lease is read again since its
	// holder may have come back, and begun a tool, after the renewal.
	return e.Journal.AppendEach(ctx, left, func(tx *journal.Tx) error {
		turn, owner := tx.Session.Turn, journal.Owner(tx.Session)
		if owner != "" && owner != e.Replica && known.free(turn, tx.Lease(owner)) {
			tx.Emit(&runtimev1.TurnAssigned{TurnId: turn.Id, Replica: e.Replica})
		}
		return nil
	})
}

// free reports whether a turn may be taken from the holder of a lease. One that is stopping keeps only the turns
// whose tools are still running.
func (l *leases) free(turn *runtimev1.TurnState, lease journal.Lease) bool {
	switch {
	case turn.Home != "":
		return false
	case lease.Alive:
		return lease.Released && !executing(turn)
	}
	return lease.Released || l.settled
}

// WaitingFor returns the replica that a turn cannot go on without, while that replica is down.
func (e *Engine) WaitingFor(turn *runtimev1.TurnState) string {
	if home := turn.GetHome(); e.isDown(home) {
		return home
	}
	return ""
}

func (e *Engine) isDown(replica string) bool {
	known := e.leases.Load()
	return replica != e.Replica && (!e.Journal.Shared() || known != nil && !known.of[replica].Alive)
}
