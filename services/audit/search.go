package audit

import (
	"context"
	"fmt"
	"slices"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
	"github.com/reins-dev/reins/internal/sqldb"
)

// search walks the entries that match a filter. The indexes only say which chunks to open; the filter decides.
type search struct {
	filter
	tenant string
	// Only seqs above after, up to upTo, are wanted.
	after, upTo int64
	backwards   bool
}

// walk gives each match, with its line, until visit returns false.
func (s *Service) walk(ctx context.Context, q search, visit func(entry *auditv1.Entry, line []byte) bool) error {
	low, high, err := s.bounds(ctx, q)
	for err == nil {
		var chunks []int64
		if chunks, err = s.candidates(ctx, q, low, high); err != nil || len(chunks) == 0 {
			break
		}
		var lines []tenantlog.Record
		lines, err = s.log.Load(ctx, q.tenant, chunks)
		if q.backwards {
			slices.Reverse(lines)
			high = chunks[0] - 1
		} else {
			low = chunks[len(chunks)-1]
		}
		for _, line := range lines {
			if line.Seq <= q.after || line.Seq > q.upTo || !q.mayMatch(line.Bytes) {
				continue
			}
			entry, err := decodeLine(line.Bytes)
			if err != nil || q.matches(entry) && !visit(entry, line.Bytes) {
				return err
			}
		}
	}
	return err
}

// bounds says that only chunks above low, up to high, can hold matches.
func (s *Service) bounds(ctx context.Context, q search) (low, high int64, err error) {
	lookUp := func(query string, args ...any) (value int64, found bool) {
		if err == nil {
			found, err = sqldb.One(ctx, s.db, []any{&value}, query+` LIMIT 1`, append([]any{q.tenant}, args...)...)
		}
		return value, found
	}
	low = q.after
	high, _ = lookUp(`SELECT last_seq FROM chunks WHERE tenant = $1 AND last_seq >= $2 ORDER BY last_seq`, q.upTo)
	if q.since != nil {
		earlier, _ := lookUp(`SELECT chunk FROM clocks WHERE tenant = $1 AND latest < $2 ORDER BY latest DESC, chunk DESC`, q.since.AsTime().UnixMicro())
		low = max(low, earlier)
	}
	if q.until != nil && err == nil {
		var now clock
		now, err = lastClock(ctx, s.db, q.tenant)
		until := q.until.AsTime().UnixMicro()
		horizon, found := lookUp(`SELECT latest FROM clocks WHERE tenant = $1 AND latest > $2 ORDER BY latest`, until+now.setback)
		if !found {
			horizon = now.latest
		}
		last, _ := lookUp(`SELECT chunk FROM clocks WHERE tenant = $1 AND latest <= $2 AND earliest <= $3 ORDER BY latest DESC, chunk DESC`, horizon, until)
		high = min(high, last)
	}
	// The search is led by the first term. This keeps it from walking through all of that one in vain.
	for _, t := range q.terms[min(1, len(q.terms)):] {
		const within = `SELECT chunk FROM terms WHERE tenant = $1 AND term = $2 AND chunk > $3 AND chunk <= $4 ORDER BY chunk`
		first, _ := lookUp(within, t.key(), low, high)
		high, _ = lookUp(within+` DESC`, t.key(), low, high)
		low = max(low, first-1)
	}
	return low, high, err
}

// candidates returns, in ascending order, the next few chunks that have every term and an agent that the caller sees.
func (s *Service) candidates(ctx context.Context, q search, low, high int64) ([]int64, error) {
	alternatives := [][]term{q.terms}
	if agents := q.caller.GetAgents(); len(agents) > 0 && !slices.ContainsFunc(q.terms, func(t term) bool { return t.field == byAgent || t.field == bySession || t.field == byPending }) {
		alternatives = nil
		for _, agent := range agents {
			alternatives = append(alternatives, append([]term{{byAgent, agent}}, q.terms...))
		}
	}
	var chunks []int64
	for _, terms := range alternatives {
		args := []any{q.tenant, low, high, int64(tenantlog.LoadWidth)}
		for _, t := range terms {
			args = append(args, t.key())
		}
		found, err := sqldb.All(ctx, s.db, func(scan sqldb.Scan) (chunk int64, err error) {
			err = scan(&chunk)
			return chunk, err
		}, chunksWith(len(terms), q.backwards), args...)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, found...)
	}
	slices.Sort(chunks)
	chunks = slices.Compact(chunks)
	if q.backwards {
		return chunks[max(0, len(chunks)-tenantlog.LoadWidth):], nil
	}
	return chunks[:min(len(chunks), tenantlog.LoadWidth)], nil
}

func chunksWith(terms int, backwards bool) string {
	query := `SELECT last_seq FROM chunks WHERE tenant = $1 AND last_seq > $2 AND last_seq <= $3`
	if terms > 0 {
		query = `SELECT chunk FROM terms AS rarest WHERE tenant = $1 AND term = $5 AND chunk > $2 AND chunk <= $3`
	}
	for i := 1; i < terms; i++ {
		query += fmt.Sprintf(` AND EXISTS (SELECT 1 FROM terms WHERE tenant = $1 AND term = $%d AND chunk = rarest.chunk)`, 5+i)
	}
	if backwards {
		return query + ` ORDER BY 1 DESC LIMIT $4`
	}
	return query + ` ORDER BY 1 LIMIT $4`
}
