package journal

import (
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Refused reports whether the journal has such a refusal already.
func (tx *Tx) Refused(refusal *runtimev1.DecisionRefused) bool {
	found, err := sqldb.One(tx.ctx, tx.batch.sql, []any{new(int64)},
		`SELECT 1 FROM refusals WHERE tenant = $1 AND pending = $2 AND principal = $3 AND decision = $4 AND cause = $5`,
		refusalKey(tx.Key.Tenant, refusal)...)
	return keep(tx, found, err)
}

func refusalKey(tenant string, refusal *runtimev1.DecisionRefused) []any {
	return []any{tenant, refusal.PendingId, refusal.By, int64(refusal.Decision), refusal.Cause}
}
