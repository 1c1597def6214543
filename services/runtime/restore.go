package runtime

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// Schema describes the service's database.
func Schema() sqldb.Schema { return journal.Schema() }

// Unfinished counts the work that a backup caught on its way.
type Unfinished struct {
	// Pending actions wait for a decision, and Approved asks for their claim.
	Pending, Approved int
	// Turns are running, parked or held.
	Turns int
}

// MarkRestored begins a new era in a journal that has come back from a backup, and records that in every tenant.
// Unless told to keep it, it ends all unfinished work, which may have been done since. After an error the
// database must be thrown away.
func MarkRestored(ctx context.Context, store sqldb.Location, takenAt time.Time, keep bool) (_ Unfinished, err error) {
	j, err := journal.Open(ctx, journal.Config{
		Store: store, Bus: bus.NewMemory(), Observe: func(*runtimev1.Entry, *runtimev1.SessionState) {}, Log: slog.Default(),
	})
	if err != nil {
		return Unfinished{}, err
	}
	defer func() { err = errors.Join(err, j.Close()) }()
	found, err := surveyJournal(ctx, j)
	if err != nil {
		return Unfinished{}, err
	}
	previous := cmp.Or(j.Era(), j.ID())
	j.BeginEra()
	for _, tenant := range found.tenants {
		restored := &runtimev1.Restored{TakenAt: timestamppb.New(takenAt), KeptPending: keep, Previous: previous}
		if !keep {
			restored.Retired = uint32(found.pending[tenant])
		}
		if _, err := j.Append(ctx, journal.Key{Tenant: tenant}, func(tx *journal.Tx) error { tx.Emit(restored); return nil }); err != nil {
			return Unfinished{}, err
		}
	}
	if keep {
		return found.Unfinished, nil
	}
	var sessions []journal.Keyed[runtimev1.SessionState]
	for key := range found.sessions {
		sessions = append(sessions, journal.Keyed[runtimev1.SessionState]{Key: key})
	}
	return found.Unfinished, j.AppendEach(ctx, sessions, func(tx *journal.Tx) error {
		session.Supersede(tx, found.sessions[tx.Key])
		return nil
	})
}

// survey says where a journal's unfinished work is.
type survey struct {
	Unfinished
	tenants []string
	// pending counts each tenant's pending actions.
	pending map[string]int
	// sessions holds each session that has any, with its approved asks.
	sessions map[journal.Key][]*journal.Pending
}

func surveyJournal(ctx context.Context, j *journal.Journal) (*survey, error) {
	tenants, tenantsErr := j.Tenants(ctx)
	busy, busyErr := j.AllBusySessions(ctx)
	if err := cmp.Or(tenantsErr, busyErr); err != nil {
		return nil, err
	}
	s := &survey{tenants: tenants, pending: map[string]int{}, sessions: map[journal.Key][]*journal.Pending{}}
	for _, found := range busy {
		s.sessions[found.Key] = nil
		s.pending[found.Key.Tenant] += len(journal.PendingIDs(found.State.Turn))
		s.Turns += 1 + int(found.State.Queued)
	}
	for _, tenant := range tenants {
		if err := j.UnspentAsks(ctx, tenant, s.addAsk); err != nil {
			return nil, err
		}
		s.Pending += s.pending[tenant]
	}
	return s, nil
}

func (s *survey) addAsk(ask *journal.Pending) {
	approved := s.sessions[ask.Key]
	switch {
	case ask.Resolved == nil:
		s.pending[ask.Key.Tenant]++
	case ask.Resolved.Resolution.Decision == supervisev1.DecisionKind_DECISION_KIND_APPROVE:
		approved = append(approved, ask)
		s.Approved++
	default:
		return
	}
	s.sessions[ask.Key] = approved
}
