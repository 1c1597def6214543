package supervise

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	pending  = supervisev1.PendingStatus_PENDING_STATUS_PENDING
	answered = supervisev1.PendingStatus_PENDING_STATUS_ANSWERED
	retired  = supervisev1.PendingStatus_PENDING_STATUS_RETIRED
)

func statusAfter(resolution *supervisev1.Resolution) supervisev1.PendingStatus {
	switch {
	case resolution == nil:
		return pending
	case resolution.GetOutcome() == supervisev1.Outcome_OUTCOME_ANSWERED:
		return answered
	}
	return retired
}

func changesInbox(event *runtimev1.Event) bool {
	return event.GetParked() != nil || event.GetQueueChanged() != nil || event.GetResolved() != nil || event.GetAdvanced() != nil
}

// changesOf gives an entry's feed events, numbered from a seq on. Cursors count these, so a change to what
// makes an event would make a rebuild renumber the feed.
func changesOf(changes []change, entry *runtimev1.Entry, head int64) []change {
	add := func(event *supervisev1.InboxEvent) {
		changes = append(changes, change{entry.GetAgent(), event})
		event.Cursor, event.At = tenantlog.Cursor(head+int64(len(changes)), entry.GetEra()), entry.GetAt()
	}
	for _, event := range entry.GetEvents() {
		switch kind := event.GetKind().(type) {
		case *runtimev1.Event_Parked:
			add(&supervisev1.InboxEvent{Change: &supervisev1.InboxEvent_PendingCreated{
				PendingCreated: &supervisev1.PendingCreated{Pending: kind.Parked.GetPending()},
			}})
		case *runtimev1.Event_QueueChanged:
			for _, id := range kind.QueueChanged.GetPendingIds() {
				add(&supervisev1.InboxEvent{Change: &supervisev1.InboxEvent_PendingUpdated{
					PendingUpdated: &supervisev1.PendingUpdated{PendingId: id, Queued: kind.QueueChanged.GetQueued()},
				}})
			}
		case *runtimev1.Event_Advanced:
			add(eventOf(kind.Advanced))
		case *runtimev1.Event_Resolved:
			add(&supervisev1.InboxEvent{Change: &supervisev1.InboxEvent_PendingResolved{
				PendingResolved: &supervisev1.PendingResolved{PendingId: kind.Resolved.GetPendingId(), Resolution: kind.Resolved.GetResolution()},
			}})
		}
	}
	return changes
}

// project appends a tenant's changes to the feed, and brings the index into line with them.
func project(ctx context.Context, tx sqldb.Tx, tenant string, entries []*runtimev1.Entry) error {
	head, err := tenantlog.Head(ctx, tx, tenant)
	if err != nil {
		return err
	}
	var changes []change
	var eras tenantlog.Eras
	for _, entry := range entries {
		eras.Note(tx, tenant, head+int64(len(changes))+1, entry.GetEra())
		changes = changesOf(changes, entry, head)
	}
	records := make([][]byte, len(changes))
	for i, c := range changes {
		if records[i], err = c.encode(); err != nil {
			return err
		}
	}
	chunks := tenantlog.Append(tx, tenant, head, records)

	var batch edits
	for i, c := range changes {
		batch.add(c.event, place{head + int64(i+1), chunks[i]}, len(records[i]))
	}
	for _, entry := range entries {
		for _, event := range entry.GetEvents() {
			// The feed's event lacks the final count.
			if resolved := event.GetResolved(); resolved != nil {
				batch.of(resolved.GetPendingId()).queued = int64(resolved.GetQueued())
			}
		}
	}
	batch.write(tx, tenant)
	return indexAdvances(tx, tenant, entries)
}

// place is where an event lies in the feed.
type place struct{ seq, chunk int64 }

// row is an action in the index.
type row struct {
	created, resolved place
	queued, size      int64
	advanced          []byte
}

// edit is all that one batch does to an action, so that its row is written once.
type edit struct {
	row
	id string
	// parked is set if the action is new.
	parked     *supervisev1.PendingAction
	resolution *supervisev1.Resolution
}

type edits struct {
	inOrder []*edit
	byID    map[string]*edit
}

func (b *edits) of(id string) *edit {
	if b.byID == nil {
		b.byID = map[string]*edit{}
	}
	e := b.byID[id]
	if e == nil {
		e = &edit{id: id}
		b.byID[id], b.inOrder = e, append(b.inOrder, e)
	}
	return e
}

func (b *edits) add(event *supervisev1.InboxEvent, at place, size int) {
	if parked := event.GetPendingCreated().GetPending(); parked != nil {
		e := b.of(parked.GetId())
		e.parked, e.created, e.queued, e.size = parked, at, int64(parked.GetQueued()), int64(size)
	} else if updated := event.GetPendingUpdated(); updated != nil {
		b.of(updated.GetPendingId()).queued = int64(updated.GetQueued())
	} else if resolved := event.GetPendingResolved(); resolved != nil {
		e := b.of(resolved.GetPendingId())
		e.resolution, e.resolved, e.size = resolved.GetResolution(), at, e.size+int64(size)
	}
}

func (b *edits) write(tx sqldb.Tx, tenant string) {
	var growth int64
	for _, e := range b.inOrder {
		status := int64(statusAfter(e.resolution))
		switch {
		case e.parked != nil:
			growth++
			tx.Exec(`INSERT INTO actions (tenant, id, agent, session, source, status, queued, size, seq, chunk, resolved_seq, resolved_chunk)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
				tenant, e.id, e.parked.GetAgent(), e.parked.GetSession(), e.parked.GetOrigin().GetSource(),
				status, e.queued, e.size, e.created.seq, e.created.chunk, e.resolved.seq, e.resolved.chunk)
		case e.resolution != nil:
			tx.Exec(`UPDATE actions SET status = $3, queued = $4, size = size + $5, resolved_seq = $6, resolved_chunk = $7
				WHERE tenant = $1 AND id = $2`, tenant, e.id, status, e.queued, e.size, e.resolved.seq, e.resolved.chunk)
		default:
			tx.Exec(`UPDATE actions SET queued = $3 WHERE tenant = $1 AND id = $2`, tenant, e.id, e.queued)
		}
		if e.resolution != nil {
			growth--
		}
	}
	if growth != 0 {
		tx.Exec(`INSERT INTO backlogs VALUES ($1, $2) ON CONFLICT (tenant) DO UPDATE SET pending = backlogs.pending + excluded.pending`,
			tenant, growth)
	}
}
