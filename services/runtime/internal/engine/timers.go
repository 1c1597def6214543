package engine

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

const (
	// timersAtOnce share a commit.
	timersAtOnce = 128
	// longestSleep bounds how late a timer is after the machine was suspended or its clock was set.
	longestSleep = time.Minute
)

// alarm wakes keepTimers when any replica sets a timer before the one that it sleeps for.
type alarm struct {
	setFor  atomic.Int64
	earlier chan struct{}
}

func (a *alarm) hear(entry *runtimev1.Entry) {
	for _, event := range entry.Events {
		if due := journal.Due(event); due != 0 && due < a.setFor.Load() {
			select {
			case a.earlier <- struct{}{}:
			default:
			}
		}
	}
}

// keepTimers runs on every replica. While there is no timer it does nothing at all.
func (e *Engine) keepTimers(ctx context.Context) {
	for ctx.Err() == nil {
		e.alarm.setFor.Store(math.MaxInt64)
		next, err := e.fireDue(ctx)
		if err != nil && ctx.Err() == nil {
			e.Log.Warn("timers are held up and will be tried again", "error", err)
			_ = pause.For(ctx, time.Second)
			continue
		}
		var ring <-chan time.Time
		if next != 0 {
			e.alarm.setFor.Store(next)
			ring = time.After(min(time.Until(time.UnixMicro(next)), longestSleep))
		}
		select {
		case <-ctx.Done():
		case <-e.alarm.earlier:
		case <-ring:
		}
	}
}

// fireDue fires some of the timers that are due, and returns when to look again, or 0.
func (e *Engine) fireDue(ctx context.Context) (int64, error) {
	timers, err := e.Journal.NextTimers(ctx, timersAtOnce)
	if len(timers) == 0 || err != nil {
		return 0, err
	}
	var firing errgroup.Group
	for _, timer := range timers {
		if timer.Due > time.Now().UnixMicro() {
			break
		}
		firing.Go(func() error {
			pending, err := e.Journal.Pending(ctx, timer.Tenant, timer.PendingID)
			if err != nil {
				return err
			}
			return e.FireTimers(ctx, pending.Key, timer.PendingID)
		})
	}
	return timers[0].Due, firing.Wait()
}

// FireTimers records the expiry, escalation or reminder that is due for an action, if one is.
func (e *Engine) FireTimers(ctx context.Context, key journal.Key, pendingID string) error {
	_, err := e.Journal.Append(ctx, key, func(tx *journal.Tx) error {
		session.Fire(tx, pendingID)
		return nil
	})
	return err
}
