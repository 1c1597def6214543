package supervise

import (
	"cmp"
	"context"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// ListPending implements the RPC.
func (s *Service) ListPending(ctx context.Context, request *supervisev1.ListPendingRequest) (*supervisev1.ListPendingResponse, error) {
	wanted, err := selectionOf(auth.From(ctx), request)
	if err != nil {
		return nil, err
	}
	// The head is read before the rows, so that the feed brings whatever they miss.
	head, err := s.feed.SyncedHead(ctx, wanted.tenant)
	if err != nil {
		return nil, err
	}
	wanted.before = head + 1
	if request.GetCursor() != "" {
		if wanted.before, err = s.feed.ParseCursor(ctx, wanted.tenant, request.GetCursor(), head); err != nil {
			return nil, err
		}
	}
	page := &supervisev1.ListPendingResponse{}
	if page.FeedCursor, err = s.feed.CursorAt(ctx, wanted.tenant, head); err != nil {
		return nil, err
	}
	size := wanted.limit
	wanted.limit++
	rows, err := s.find(ctx, wanted)
	if err != nil {
		return nil, err
	}
	var bytes int64
	for i, r := range rows {
		if bytes += r.size; i == size || i > 0 && bytes > limits.PageBytes {
			rows = rows[:i]
			if page.Next, err = s.feed.CursorAt(ctx, wanted.tenant, rows[i-1].created.seq); err != nil {
				return nil, err
			}
			break
		}
	}
	page.Items, err = s.load(ctx, wanted.tenant, rows)
	return page, err
}

func selectionOf(caller auth.Principal, request *supervisev1.ListPendingRequest) (selection, error) {
	limit, err := limits.PageSize(request.GetLimit())
	wanted := selection{
		tenant: caller.GetTenant(), agents: caller.GetAgents(), limit: limit,
		session: request.GetSession(), source: request.GetSource(), idPrefix: request.GetIdPrefix(),
	}
	// The guard has refused an agent that the caller does not see.
	if request.GetAgent() != "" || len(wanted.agents) == 0 {
		wanted.agents = []string{request.GetAgent()}
	}
	switch request.GetStatus() {
	case "", "pending":
		wanted.statuses = []supervisev1.PendingStatus{pending}
	case "answered":
		wanted.statuses = []supervisev1.PendingStatus{answered}
	case "retired":
		wanted.statuses = []supervisev1.PendingStatus{retired}
	case "all":
		// Pending comes first: an action that is resolved between two queries is then seen twice, and not never.
		wanted.statuses = []supervisev1.PendingStatus{pending, answered, retired}
	default:
		return wanted, fault.Field("status", "must be pending, answered, retired or all")
	}
	return wanted, cmp.Or(err, limits.OptionalName("agent", request.GetAgent()), limits.OptionalName("session", wanted.session),
		limits.OptionalName("source", wanted.source), limits.OptionalName("idPrefix", wanted.idPrefix))
}
