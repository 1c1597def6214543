package supervise

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// fewIDs is the most actions that are worth finding by their ids and then sorting.
const fewIDs = 2000

// selection picks actions from the index. An empty string picks any.
type selection struct {
	tenant                    string
	agents                    []string
	statuses                  []supervisev1.PendingStatus
	session, source, idPrefix string
	before                    int64
	limit                     int
}

func (w selection) idLimit() string { return w.idPrefix + string(utf8.MaxRune) }

// find returns the newest rows of a selection. Each agent and status gets a query, which reads one index in order.
func (s *Service) find(ctx context.Context, wanted selection) ([]row, error) {
	byID, err := s.fewHavePrefix(ctx, wanted)
	if err != nil {
		return nil, err
	}
	var rows []row
	for _, agent := range wanted.agents {
		for _, status := range wanted.statuses {
			query, args := wanted.query(agent, status, byID)
			found, err := sqldb.All(ctx, s.db, func(scan sqldb.Scan) (r row, err error) {
				err = scan(&r.created.seq, &r.created.chunk, &r.resolved.seq, &r.resolved.chunk, &r.queued, &r.size, &r.advanced)
				return r, err
			}, query, args...)
			if err != nil {
				return nil, err
			}
			rows = append(rows, found...)
			slices.SortFunc(rows, func(a, b row) int {
				return cmp.Or(cmp.Compare(b.created.seq, a.created.seq), cmp.Compare(b.resolved.seq, a.resolved.seq))
			})
			rows = slices.CompactFunc(rows, func(a, b row) bool { return a.created == b.created })
			rows = rows[:min(len(rows), wanted.limit)]
		}
	}
	return rows, nil
}

func (s *Service) fewHavePrefix(ctx context.Context, wanted selection) (bool, error) {
	if wanted.idPrefix == "" {
		return false, nil
	}
	many, err := sqldb.One(ctx, s.db, []any{new(string)},
		`SELECT id FROM actions WHERE tenant = $1 AND id >= $2 AND id < $3 ORDER BY id LIMIT 1 OFFSET $4`,
		wanted.tenant, wanted.idPrefix, wanted.idLimit(), int64(fewIDs))
	return !many, err
}

// query leaves the planner one index, the most selective, by hiding the other columns in expressions.
func (w selection) query(agent string, status supervisev1.PendingStatus, byID bool) (string, []any) {
	query := `SELECT seq, chunk, resolved_seq, resolved_chunk, queued, size, advanced FROM actions WHERE tenant = $1`
	args := []any{w.tenant, int64(w.limit)}
	where := func(condition string, value any) {
		args = append(args, value)
		query += fmt.Sprintf(" AND %s $%d", condition, len(args))
	}
	id, number := "id || ''", ""
	if byID {
		id, number = "id", " + 0"
	}
	if w.idPrefix != "" {
		where(id+" >=", w.idPrefix)
		where(id+" <", w.idLimit())
	}
	chosen := byID
	for _, filter := range []struct{ column, value string }{{"session", w.session}, {"agent", agent}, {"source", w.source}} {
		switch {
		case filter.value == "":
		case chosen:
			where(filter.column+" || '' =", filter.value)
		default:
			// The first half admits a partial index.
			where(filter.column+" <> '' AND "+filter.column+" =", filter.value)
			// An agent and a source have an index together, since each alone may match nearly every action.
			chosen = filter.column != "agent"
		}
	}
	where("status"+number+" =", int64(status))
	where("seq"+number+" <", w.before)
	return query + " ORDER BY seq" + number + " DESC LIMIT $2", args
}

// load puts actions together from their events in the feed.
func (s *Service) load(ctx context.Context, tenant string, rows []row) ([]*supervisev1.PendingAction, error) {
	var chunks []int64
	stored := map[int64][]byte{}
	for _, r := range rows {
		for _, at := range []place{r.created, r.resolved} {
			if at.seq > 0 {
				chunks, stored[at.seq] = append(chunks, at.chunk), nil
			}
		}
	}
	slices.Sort(chunks)
	records, err := s.feed.Load(ctx, tenant, slices.Compact(chunks))
	if err != nil {
		return nil, err
	}
	for _, record := range records {
		if _, wanted := stored[record.Seq]; wanted {
			stored[record.Seq] = record.Bytes
		}
	}
	actions := make([]*supervisev1.PendingAction, len(rows))
	for i, r := range rows {
		created, err := decodeChange(stored[r.created.seq])
		var resolved change
		if err == nil && r.resolved.seq > 0 {
			resolved, err = decodeChange(stored[r.resolved.seq])
		}
		if err != nil {
			return nil, err
		}
		actions[i] = created.event.GetPendingCreated().GetPending()
		if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal(r.advanced, actions[i]); err != nil {
			return nil, err
		}
		update(actions[i], resolved.event.GetPendingResolved().GetResolution(), uint32(r.queued))
	}
	return actions, nil
}

func update(action *supervisev1.PendingAction, resolution *supervisev1.Resolution, queued uint32) {
	action.Status, action.Resolution, action.Queued = statusAfter(resolution), resolution, queued
}
