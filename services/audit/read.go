package audit

import (
	"cmp"
	"context"

	"google.golang.org/grpc"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
	"github.com/reins-dev/reins/internal/sqldb"
)

// ListEntries implements the RPC.
func (s *Service) ListEntries(ctx context.Context, request *auditv1.ListEntriesRequest) (*auditv1.ListEntriesResponse, error) {
	caller := auth.From(ctx)
	wanted, filterErr := filterOf(caller, request)
	size, sizeErr := limits.PageSize(request.GetLimit())
	if err := cmp.Or(filterErr, sizeErr); err != nil {
		return nil, err
	}
	head, err := s.log.SyncedHead(ctx, caller.GetTenant())
	if err != nil {
		return nil, err
	}
	q := search{filter: wanted, tenant: caller.GetTenant(), upTo: head, backwards: request.GetNewestFirst()}
	if request.GetCursor() != "" {
		if q.after, err = s.log.ParseCursor(ctx, q.tenant, request.GetCursor(), head); err != nil {
			return nil, err
		}
		if q.backwards {
			q.after, q.upTo = 0, q.after-1
		}
	}
	era, err := s.log.EraAt(ctx, q.tenant, head)
	if err != nil {
		return nil, err
	}
	page, bytes := &auditv1.ListEntriesResponse{FeedCursor: tenantlog.Cursor(head, era)}, 0
	if page.LogId, err = s.logID(ctx, era); err != nil {
		return nil, err
	}
	err = s.walk(ctx, q, func(entry *auditv1.Entry, line []byte) bool {
		listed := len(page.Items)
		if bytes += len(line); listed == size || listed > 0 && bytes > limits.PageBytes {
			page.Next = tenantlog.Cursor(page.Items[listed-1].GetSeq(), page.Items[listed-1].GetLogId())
			return false
		}
		page.Items = append(page.Items, entry)
		return true
	})
	return page, err
}

// logID names the log whose last entry is of an era. Two logs with one id never differ at any seq, which makes it
// the origin for whatever vouches for a log. A log that was never restored has its journal's id.
func (s *Service) logID(ctx context.Context, era string) (id string, err error) {
	if era != "" {
		return era, nil
	}
	_, err = sqldb.One(ctx, s.db, []any{&id}, `SELECT journal FROM progress`)
	return id, err
}

// WatchEntries implements the RPC.
func (s *Service) WatchEntries(request *auditv1.WatchEntriesRequest, stream grpc.ServerStreamingServer[auditv1.WatchEntriesResponse]) error {
	caller := auth.From(stream.Context())
	wanted, err := filterOf(caller, request)
	if err != nil {
		return err
	}
	return s.log.Follow(stream, caller.GetTenant(), request.GetCursor(), func(entry *auditv1.Entry) error {
		if !wanted.matches(entry) {
			return nil
		}
		return stream.Send(&auditv1.WatchEntriesResponse{Entry: entry})
	})
}
