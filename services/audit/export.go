package audit

import (
	"context"
	"math"
	"strings"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
)

// ExportEntries implements the RPC.
func (s *Service) ExportEntries(ctx context.Context, request *auditv1.ExportEntriesRequest) (*auditv1.ExportEntriesResponse, error) {
	caller := auth.From(ctx)
	if len(caller.GetAgents()) > 0 {
		return nil, fault.New(fault.Forbidden, "an export holds every agent's entries, and this token is limited to some; a receipt proves one action")
	}
	tenant, size := caller.GetTenant(), request.GetSize()
	head, err := s.log.SyncedHead(ctx, tenant)
	if err != nil {
		return nil, err
	}
	if size < 0 || size > head {
		return nil, fault.Field("size", "the log has %d entries, not %d", head, size)
	} else if size == 0 {
		size = head
	}
	var after int64
	if request.GetCursor() != "" {
		if after, err = s.log.ParseCursor(ctx, tenant, request.GetCursor(), head); err != nil {
			return nil, err
		}
	}
	records, err := s.lines(ctx, tenant, after, size)
	if err != nil {
		return nil, err
	}
	var lines strings.Builder
	for _, record := range records {
		lines.Write(record.Bytes)
		lines.WriteByte('\n')
	}
	page := &auditv1.ExportEntriesResponse{Lines: lines.String()}
	if count := len(records); count > 0 && records[count-1].Seq < size {
		page.Next, err = s.log.CursorAt(ctx, tenant, records[count-1].Seq)
	}
	return page, err
}

// pageBytes is about the most that lines returns.
const pageBytes = 512 << 10

// lines returns the next stored lines after a seq, up to another.
func (s *Service) lines(ctx context.Context, tenant string, after, upTo int64) (records []tenantlog.Record, _ error) {
	for size := 0; after < upTo && size < pageBytes; {
		chunks, err := s.candidates(ctx, search{tenant: tenant}, after, math.MaxInt64)
		if err != nil || len(chunks) == 0 {
			return records, err
		}
		loaded, err := s.log.Load(ctx, tenant, chunks)
		if err != nil {
			return nil, err
		}
		for _, record := range loaded {
			if record.Seq > after && record.Seq <= upTo && size < pageBytes {
				records, size = append(records, record), size+len(record.Bytes)
			}
		}
		after = chunks[len(chunks)-1]
	}
	return records, nil
}
