package promise

import (
	"context"
	"iter"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Collect reads a tenant's logs as an admin. It starts over if the inbox changes meanwhile, so that the three agree.
// It fails if the audit log does not verify.
func Collect(ctx context.Context, admin *client.Client) (Logs, error) {
	const pageSize = 500
	for {
		var logs Logs
		before, err := feedHead(ctx, admin)
		if err != nil {
			return logs, err
		}
		if logs.Inbox, err = all(client.All(ctx, admin.Inbox.ListPending, &supervisev1.ListPendingRequest{Status: "all", Limit: pageSize})); err != nil {
			return logs, err
		}
		if logs.Audit, err = all(client.All(ctx, admin.Audit.ListEntries, &auditv1.ListEntriesRequest{Limit: pageSize})); err != nil {
			return logs, err
		}
		if logs.Feed, err = feedUpTo(ctx, admin, before); err != nil {
			return logs, err
		}
		if after, err := feedHead(ctx, admin); err != nil {
			return logs, err
		} else if after == before {
			return logs, proved(ctx, admin, logs.Inbox)
		}
	}
}

func feedHead(ctx context.Context, admin *client.Client) (string, error) {
	page, err := admin.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{Limit: 1})
	return page.GetFeedCursor(), err
}

func feedUpTo(ctx context.Context, admin *client.Client, head string) (events []*supervisev1.InboxEvent, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	feed, err := admin.WatchInbox(ctx, &supervisev1.WatchInboxRequest{Cursor: Beginning})
	for err == nil && feed.Cursor() != head {
		var event *supervisev1.InboxEvent
		event, err = feed.Next()
		events = append(events, event)
	}
	return events, err
}

// Beginning is the cursor before a feed's first event.
const Beginning = "0"

func all[T any](items iter.Seq2[T, error]) (list []T, _ error) {
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		list = append(list, item)
	}
	return list, nil
}
