package tui

import (
	"container/list"
	"time"

	"github.com/reins-dev/reins/cmd/reins/internal/view"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// linger is how long a resolved request keeps its row.
const linger = 5 * time.Second

// item is a request and its place in the queue.
type item struct {
	*supervisev1.PendingAction
	place   *list.Element
	summary string
	ended   time.Time
}

func itemAt(place *list.Element) *item {
	if place == nil {
		return nil
	}
	return place.Value.(*item)
}

func (it *item) newer() *item { return itemAt(it.place.Prev()) }
func (it *item) older() *item { return itemAt(it.place.Next()) }

// queue is the part of the inbox that has been read, newest first. No change to it costs more as it grows.
type queue struct {
	order    list.List
	byID     map[string]*item
	resolved []*item
}

func newQueue() *queue { return &queue{byID: map[string]*item{}} }

func (q *queue) newest() *item { return itemAt(q.order.Front()) }
func (q *queue) oldest() *item { return itemAt(q.order.Back()) }
func (q *queue) waiting() int  { return len(q.byID) - len(q.resolved) }

func (q *queue) add(pending *supervisev1.PendingAction, push func(any) *list.Element) {
	if q.byID[pending.GetId()] == nil {
		it := &item{PendingAction: pending}
		it.place, q.byID[pending.GetId()] = push(it), it
	}
}

func (q *queue) addPage(page []*supervisev1.PendingAction) {
	for _, pending := range page {
		q.add(pending, q.order.PushBack)
	}
}

// apply makes a change, and returns the item that it changed. Applying a run of changes again does no harm.
func (q *queue) apply(event *supervisev1.InboxEvent, now time.Time) (it *item) {
	switch change := event.GetChange().(type) {
	case *supervisev1.InboxEvent_PendingCreated:
		q.add(change.PendingCreated.GetPending(), q.order.PushFront)
	case *supervisev1.InboxEvent_PendingUpdated:
		if it = q.byID[change.PendingUpdated.GetPendingId()]; it != nil {
			it.Queued = change.PendingUpdated.GetQueued()
		}
	case *supervisev1.InboxEvent_PendingVoted:
		if it = q.byID[change.PendingVoted.GetPendingId()]; it != nil {
			it.Votes = change.PendingVoted.GetVotes()
		}
	case *supervisev1.InboxEvent_PendingEscalated:
		if it = q.byID[change.PendingEscalated.GetPendingId()]; it != nil {
			it.EscalatedTo = change.PendingEscalated.GetEscalatedTo()
		}
	case *supervisev1.InboxEvent_PendingResolved:
		it = q.resolve(change.PendingResolved.GetPendingId(), change.PendingResolved.GetResolution(), now)
	}
	return it
}

func (q *queue) resolve(id string, resolution *supervisev1.Resolution, now time.Time) *item {
	it := q.byID[id]
	if it != nil && it.Resolution == nil && resolution != nil {
		it.Resolution, it.ended = resolution, now
		q.resolved = append(q.resolved, it)
	}
	return it
}

// sweep drops what was resolved a while ago, but never the item under the cursor.
func (q *queue) sweep(selected *item, now time.Time) {
	var kept []*item
	for _, it := range q.resolved {
		if it == selected || now.Sub(it.ended) < linger {
			kept = append(kept, it)
			continue
		}
		q.order.Remove(it.place)
		delete(q.byID, it.GetId())
	}
	q.resolved = kept
}

// around returns up to n neighbouring items, with the given one as near their middle as it can be.
func (q *queue) around(middle *item, n int) []*item {
	if middle == nil {
		middle = q.newest()
	}
	if middle == nil || n < 1 {
		return nil
	}
	first, last, count := middle, middle, 1
	for grew := true; grew; {
		grew = false
		if count < n && last.older() != nil {
			last, count, grew = last.older(), count+1, true
		}
		if count < n && first.newer() != nil {
			first, count, grew = first.newer(), count+1, true
		}
	}
	items := make([]*item, 0, count)
	for it := first; len(items) < count; it = it.older() {
		items = append(items, it)
	}
	return items
}

// line sums the request up. It is worked out once, since an input can be large.
func (it *item) line() string {
	if it.summary == "" {
		it.summary = view.Summary(it.PendingAction, 300)
	}
	return it.summary
}
