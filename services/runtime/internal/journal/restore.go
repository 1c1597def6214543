package journal

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Era is the era of the last entry, and of the next.
func (j *Journal) Era() string { return j.era }

// EraAt returns the era of an entry. Position 0 is in the first.
func (j *Journal) EraAt(ctx context.Context, position int64) (string, error) {
	if position == 0 {
		return "", nil
	}
	entry, err := j.Entry(ctx, position)
	return entry.GetEra(), err
}

// BeginEra puts all later entries in a new era. Nothing else may be using the journal.
func (j *Journal) BeginEra() { j.era = ids.New("e") }

// Tenants lists every tenant that has a token, an agent or a session.
func (j *Journal) Tenants(ctx context.Context) ([]string, error) {
	return sqldb.All(ctx, j.db, scanText, `SELECT tenant FROM tokens UNION SELECT tenant FROM agents UNION SELECT tenant FROM sessions ORDER BY 1`)
}

// AllBusySessions lists every session that has a turn.
func (j *Journal) AllBusySessions(ctx context.Context) ([]Keyed[runtimev1.SessionState], error) {
	return listKeyed[runtimev1.SessionState](ctx, j, selectSessions+`WHERE busy`)
}

// UnspentAsks visits the asks that have no claim and no result. It reads every action that has ever parked.
func (j *Journal) UnspentAsks(ctx context.Context, tenant string, visit func(*Pending)) error {
	for after := ""; ; {
		some, err := sqldb.All(ctx, j.db, scanText,
			`SELECT id FROM pendings WHERE tenant = $1 AND id > $2 AND begun = 0 AND finished = 0 ORDER BY id LIMIT $3`, tenant, after, int64(maxRun))
		if len(some) == 0 || err != nil {
			return err
		}
		for _, after = range some {
			pending, err := j.Pending(ctx, tenant, after)
			if err != nil {
				return err
			}
			if pending.Parked.Asker != "" {
				visit(pending)
			}
		}
	}
}
