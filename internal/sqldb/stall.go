package sqldb

import (
	"context"
	"time"
)

// PostgreSQL times out a session that is idle, but not one whose client stopped halfway through sending a batch or
// reading its results. A COPY waits for its client by design.
const endStalledBlockers = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE datname = current_database() AND usename = current_user
	AND state = 'active' AND wait_event_type = 'Client' AND query NOT ILIKE 'COPY%'
	AND state_change < clock_timestamp() - interval '` + stallTimeout + `'
	AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')`

// unblock keeps a frozen or cut-off process from holding up a transaction for ever. It costs a quick one only a timer.
func (db *postgresDB) unblock(ctx context.Context) (stop func()) {
	const every = time.Second
	ctx, cancel := context.WithCancel(ctx)
	slow := time.AfterFunc(every, func() {
		for ticks := time.Tick(every); ctx.Err() == nil; {
			_, _ = db.pool.Exec(ctx, endStalledBlockers) // The transaction has a timeout of its own.
			select {
			case <-ticks:
			case <-ctx.Done():
			}
		}
	})
	return func() {
		slow.Stop()
		cancel()
	}
}
