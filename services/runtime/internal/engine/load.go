package engine

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/reins-dev/reins/internal/admission"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/pause"
)

// load counts the turns that run, or that wait for a harness's process.
type load struct {
	here *admission.Pool
	// elsewhere has the other replicas' counts, which are read only while turns are being sent to them.
	elsewhere atomic.Pointer[map[string]*admission.Pool]
	wanted    atomic.Bool
}

func newTurnPool() *admission.Pool { return admission.NewPool("running turns", limits.RunningTurns) }

// RoomForTurn refuses a new turn for a replica that runs too many. It does no I/O, so a command may call it.
// A turn that a decision resumes is counted, and never refused.
func (e *Engine) RoomForTurn(tenant, replica string) error {
	if replica == e.Replica {
		return e.load.here.Of(tenant).Room(1)
	}
	e.load.wanted.Store(true)
	if pools := e.load.elsewhere.Load(); pools != nil && (*pools)[replica] != nil {
		return (*pools)[replica].Of(tenant).Room(1)
	}
	return nil
}

func (e *Engine) countElsewhere(ctx context.Context) {
	for pause.For(ctx, time.Second) == nil {
		if !e.load.wanted.Swap(false) {
			continue
		}
		counts, err := e.Journal.CountRunning(ctx)
		if err != nil {
			continue // No turn is accepted either while the store is away.
		}
		pools := map[string]*admission.Pool{}
		for _, count := range counts {
			if pools[count.Replica] == nil {
				pools[count.Replica] = newTurnPool()
			}
			pools[count.Replica].Of(count.Tenant).Add(count.Turns)
		}
		e.load.elsewhere.Store(&pools)
	}
}
