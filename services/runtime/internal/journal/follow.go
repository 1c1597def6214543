package journal

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
)

// checkHeadEvery bounds how late this replica hears of another's append when the bus has lost it.
const checkHeadEvery = 500 * time.Millisecond

// follow tells this replica's watchers of what the others append.
func (j *Journal) follow(ctx context.Context, messages <-chan bus.Message, position int64) {
	ticks := time.NewTicker(checkHeadEvery)
	defer ticks.Stop()
	// Messages from several replicas cross. A watcher only needs to hear of each entry, in any order, so
	// one that comes early is told at once, and a gap is left for the next tick.
	early := map[int64]bool{}
	hear := func(entry *runtimev1.Entry) {
		if entry.Position <= position || early[entry.Position] {
			return
		}
		if _, own := j.recent.get(entry.Position); !own {
			j.recent.add(entry, proto.Size(entry), false)
			j.notify(entry, nil)
		}
		for early[entry.Position] = true; early[position+1]; position++ {
			delete(early, position+1)
		}
	}
	// After a failure, the next tick tries again.
	catchUp := func() {
		for head, err := j.Head(ctx); err == nil && position < head; {
			var entries []*runtimev1.Entry
			entries, err = j.After(ctx, position)
			for _, entry := range entries {
				hear(entry)
			}
		}
	}
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
			catchUp()
		case message := <-messages:
			if message.JournalID != j.id {
				continue
			}
			for _, entry := range message.Entries {
				hear(entry)
			}
			if len(message.Entries) == 0 && message.Position > position {
				catchUp()
			}
		}
	}
}
