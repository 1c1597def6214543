package supervise

import (
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

func eventOf(advanced *runtimev1.Advanced) *supervisev1.InboxEvent {
	event, id := &supervisev1.InboxEvent{}, advanced.GetPendingId()
	switch advanced.GetAdvance() {
	case runtimev1.Advance_ADVANCE_VOTED:
		event.Change = &supervisev1.InboxEvent_PendingVoted{PendingVoted: &supervisev1.PendingVoted{PendingId: id, Votes: advanced.GetVotes()}}
	case runtimev1.Advance_ADVANCE_ESCALATED:
		event.Change = &supervisev1.InboxEvent_PendingEscalated{
			PendingEscalated: &supervisev1.PendingEscalated{PendingId: id, EscalatedTo: advanced.GetEscalatedTo()},
		}
	default:
		event.Change = &supervisev1.InboxEvent_PendingReminded{PendingReminded: &supervisev1.PendingReminded{PendingId: id}}
	}
	return event
}

// indexAdvances keeps votes and escalations in rows that exist already.
func indexAdvances(tx sqldb.Tx, tenant string, entries []*runtimev1.Entry) error {
	for _, entry := range entries {
		for _, event := range entry.GetEvents() {
			advanced := event.GetAdvanced()
			if advanced == nil || advanced.GetAdvance() == runtimev1.Advance_ADVANCE_REMINDED {
				continue
			}
			fields, err := proto.Marshal(&supervisev1.PendingAction{Votes: advanced.GetVotes(), EscalatedTo: advanced.GetEscalatedTo()})
			if err != nil {
				return err
			}
			tx.Exec(`UPDATE actions SET advanced = $3 WHERE tenant = $1 AND id = $2`, tenant, advanced.GetPendingId(), fields)
		}
	}
	return nil
}
