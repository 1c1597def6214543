package journal

import (
	"cmp"
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Timer is the next thing that is due for a pending action.
type Timer struct {
	Tenant, PendingID string
	// Due is in Unix microseconds.
	Due int64
}

// Due returns when the timer that an event sets fires, or 0. It rounds up, so that no timer is early.
func Due(event *runtimev1.Event) int64 {
	at := cmp.Or(event.GetParked().GetRules().GetDue(), event.GetAdvanced().GetDue())
	if at == nil {
		return 0
	}
	return at.AsTime().UnixMicro() + 1
}

// NextTimers lists the timers that are due first.
func (j *Journal) NextTimers(ctx context.Context, most int) ([]Timer, error) {
	return sqldb.All(ctx, j.db, func(scan sqldb.Scan) (t Timer, err error) {
		err = scan(&t.Tenant, &t.PendingID, &t.Due)
		return t, err
	}, `SELECT tenant, id, due FROM pendings WHERE due <> 0 ORDER BY due LIMIT $1`, int64(most))
}
