package engine

import (
	"context"
	"sync"
)

// seats bounds the harness processes of a replica. Both of its queues are those of Go's channels: turns get seats
// in the order in which they came, and the turn that has been parked and untouched for longest gives up its own.
type seats struct {
	taken  chan struct{}
	claims chan claim
}

// claim asks a parked run for its seat. The answer comes once its process is gone, or is false at once.
type claim chan bool

// seat is one run's place among the seats.
type seat struct {
	mu   sync.Mutex
	held bool
	// heir gets the seat directly, so that no one puts a turn to sleep for another's benefit and waits on.
	heir claim
}

func newSeats(count int) seats {
	return seats{taken: make(chan struct{}, count), claims: make(chan claim)}
}

func (all *seats) take(ctx context.Context, s *seat) error {
	for got := false; !got; {
		select {
		case all.taken <- struct{}{}:
			got = true
			continue // A free seat is better than a parked turn's.
		default:
		}
		c := make(claim, 1)
		select {
		case all.taken <- struct{}{}:
			got = true
		case all.claims <- c:
			got = <-c
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held = true
	return nil
}

func (all *seats) leave(s *seat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held = false; s.heir != nil {
		s.heir <- true
	} else {
		<-all.taken
	}
}

// claims is nil for a run that has no process to give up.
func (s *seat) claims(all *seats) <-chan claim {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.held {
		return nil
	}
	return all.claims
}

// yield puts the run to sleep for a claim, unless it has ended or begun a tool meanwhile.
func (r *run) yield(c claim) {
	r.seat.mu.Lock()
	defer r.seat.mu.Unlock()
	if r.seat.held && r.stopUnlessExecuting(errAsleep) {
		r.seat.heir = c
	} else {
		c <- false
	}
}
