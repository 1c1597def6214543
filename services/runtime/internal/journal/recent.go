package journal

import (
	"sync/atomic"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

const (
	recentSlots    = 2048
	recentMaxBytes = 8 << 10
)

// recentEntries keeps the latest small entries, which are the ones that running turns refer to.
// An entry never changes, so it cannot go stale.
type recentEntries [recentSlots]atomic.Pointer[recentEntry]

type recentEntry struct {
	position int64
	entry    *runtimev1.Entry
	own      bool
}

func (r *recentEntries) add(entry *runtimev1.Entry, size int, own bool) {
	slot := &recentEntry{position: entry.Position, own: own}
	if size <= recentMaxBytes {
		slot.entry = entry
	}
	r[entry.Position%recentSlots].Store(slot)
}

// get returns the entry if it is kept, and whether this replica is known to have written it.
func (r *recentEntries) get(position int64) (entry *runtimev1.Entry, own bool) {
	if slot := r[position%recentSlots].Load(); slot != nil && slot.position == position {
		return slot.entry, slot.own
	}
	return nil, false
}
