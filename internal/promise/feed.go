package promise

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// WholeFeed checks that the feed adds up to the inbox, that each watcher got an unbroken stretch of it, and that no
// read missed an earlier write.
func WholeFeed(h *History) error {
	return judge(h, "Whole feed", func(t *Tenant, broken breach) {
		feedMakesInbox(t, broken)
		watchersAgree(t.Feed, t.InboxWatches, (*supervisev1.InboxEvent).GetCursor, broken)
		watchersAgree(t.Audit, t.AuditWatches, func(entry *auditv1.Entry) string { return strconv.FormatInt(entry.GetSeq(), 10) }, broken)
		readsFollowWrites(t, broken)
	})
}

func feedMakesInbox(t *Tenant, broken breach) {
	replayed, cursors := map[string]*supervisev1.PendingAction{}, map[string]bool{}
	for _, event := range t.Feed {
		if cursors[event.GetCursor()] {
			broken("cursor %s comes twice", event.GetCursor())
		}
		cursors[event.GetCursor()] = true
		created, resolved := event.GetPendingCreated().GetPending(), event.GetPendingResolved()
		id := created.GetId() + event.GetPendingUpdated().GetPendingId() + resolved.GetPendingId() +
			event.GetPendingVoted().GetPendingId() + event.GetPendingReminded().GetPendingId() + event.GetPendingEscalated().GetPendingId()
		switch action := replayed[id]; {
		case (created != nil) != (action == nil) || action.GetResolution() != nil:
			broken("event %s is repeated or out of order: {%v}", event.GetCursor(), event)
		case created != nil:
			replayed[id] = proto.CloneOf(created)
		case event.GetPendingVoted() != nil:
			action.Votes = event.GetPendingVoted().GetVotes()
		case resolved != nil:
			action.Resolution = resolved.GetResolution()
		}
	}
	for _, action := range t.Inbox {
		got := replayed[action.GetId()]
		if got == nil || !proto.Equal(got.GetAction(), action.GetAction()) || !proto.Equal(got.GetResolution(), action.GetResolution()) ||
			!slices.Equal(voters(got), voters(action)) {
			broken("the inbox has {%v}, and the feed adds up to {%v}", action, got)
		}
	}
	if len(replayed) != len(t.Inbox) {
		broken("the feed has %d actions, and the inbox %d", len(replayed), len(t.Inbox))
	}
}

func watchersAgree[E proto.Message](final []E, watches []Watch[E], cursorOf func(E) string, broken breach) {
	next := map[string]int{Beginning: 0}
	for i, event := range final {
		next[cursorOf(event)] = i + 1
	}
	for _, watch := range watches {
		start, known := next[watch.After]
		for i, event := range watch.Events {
			if !known || start+i >= len(final) || !proto.Equal(event, final[start+i]) {
				broken("a watcher from cursor %s got, as its event %d, one that does not belong there: {%v}", watch.After, i+1, event)
				break
			}
		}
	}
}

func readsFollowWrites(t *Tenant, broken breach) {
	answers := map[string][]Call{}
	for _, call := range t.Calls {
		if call.Code == "" || call.Resolution != nil {
			answers[call.PendingID] = append(answers[call.PendingID], call)
		}
	}
	for _, read := range t.Calls {
		if read.Op != Read || read.Unknown() {
			continue
		}
		for _, earlier := range answers[read.PendingID] {
			if earlier.End < read.Start && (read.Code == client.NotFound || read.Resolution == nil && earlier.Resolution != nil) {
				broken("a read of %s at %v missed what %s was told at %v", read.PendingID, read.Start, earlier.Op, earlier.End)
			}
		}
	}
}
