package engine

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// lifecycles is the starting, stopping and watching that goes on in this replica.
type lifecycles struct {
	// agents is held to start, stop or restore an agent, and folders, after it, to make, open or remove an instance.
	agents  locks[journal.Key]
	folders locks[string]
	// untidy says that a removal has failed, or that a start's outcome is unknown.
	untidy atomic.Bool

	mu       sync.Mutex
	starting map[journal.Key]*starting
	watching map[string]map[feed]context.CancelFunc
	chores   sync.WaitGroup
	// relays holds, by id, the channel on which each start that another replica was asked for is answered.
	relays sync.Map
}

// chore runs work that no caller's context bounds. Close waits for it, and once that has begun it is refused.
func (e *Engine) chore(work func()) (begun bool) {
	e.lifecycles.mu.Lock()
	defer e.lifecycles.mu.Unlock()
	return e.choreLocked(work)
}

func (e *Engine) choreLocked(work func()) (begun bool) {
	if begun = e.working.Err() == nil; begun {
		e.lifecycles.chores.Go(work)
	}
	return begun
}

// awaitChores must follow halt. Taking the lock lets a chore that was just admitted be counted first.
func (e *Engine) awaitChores() {
	e.chore(nil)
	e.lifecycles.chores.Wait()
}
