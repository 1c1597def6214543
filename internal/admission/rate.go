package admission

import (
	"sync/atomic"
	"time"
)

// rate is a token bucket that holds a second's worth, kept as the one moment at which it will be full again.
type rate struct{ fullAt atomic.Int64 }

func (r *rate) allow(now, each time.Duration) bool {
	for {
		fullAt := r.fullAt.Load()
		next := max(time.Duration(fullAt), now) + each
		if next > now+time.Second {
			return false
		}
		if r.fullAt.CompareAndSwap(fullAt, int64(next)) {
			return true
		}
	}
}
