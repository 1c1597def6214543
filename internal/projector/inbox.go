package projector

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// inboxBytes bounds what the leader holds while its database is slow. What does not fit is read again later.
const inboxBytes = 16 << 20

// item is a journal entry, reduced to its stamp if the projection does not want it.
type item struct {
	entry *runtimev1.Entry
	stamp int64
	size  int
}

func (p *Projector) sift(entry *runtimev1.Entry) item {
	const overhead = 256
	if !slices.ContainsFunc(entry.GetEvents(), p.Wants) {
		return item{stamp: stamp(entry), size: overhead}
	}
	return item{entry, stamp(entry), overhead + proto.Size(entry)}
}

// stamp tells an entry from the one that took its position after a restore.
func stamp(entry *runtimev1.Entry) int64 { return entry.GetAt().AsTime().UnixMilli() }

// inbox holds what the bus has brought, in any order, until its turn comes. It is open on the leader only.
type inbox struct {
	mu    sync.Mutex
	items map[int64]item
	bytes int
}

func (in *inbox) open()  { in.reset(map[int64]item{}) }
func (in *inbox) close() { in.reset(nil) }

func (in *inbox) reset(items map[int64]item) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.items, in.bytes = items, 0
}

func (in *inbox) put(position int64, it item) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if _, held := in.items[position]; in.items != nil && !held && in.bytes < inboxBytes {
		in.items[position] = it
		in.bytes += it.size
	}
}

// extend adds to a batch the entries that come next.
func (in *inbox) extend(b *batch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for !b.full() {
		it, held := in.items[b.to.position+1]
		if !held {
			return
		}
		b.add(it)
	}
}

// discard drops everything up to a position.
func (in *inbox) discard(upTo int64) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for position, it := range in.items {
		if position <= upTo {
			delete(in.items, position)
			in.bytes -= it.size
		}
	}
}
