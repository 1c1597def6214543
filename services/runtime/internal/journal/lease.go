package journal

import (
	"context"
	"time"

	"github.com/reins-dev/reins/internal/sqldb"
)

// databaseNow makes leases independent of the replicas' clocks. Only a shared database has leases.
const databaseNow = `(extract(epoch FROM clock_timestamp()) * 1000)::bigint`

// Lease is a replica's claim to be alive.
type Lease struct {
	Replica string
	Until   time.Time
	Alive   bool
	// Released says that the replica stopped cleanly or, if it is alive, that it only waits for its running tools.
	Released bool
	// Address is where the other replicas reach it.
	Address string
}

// Renew extends this replica's lease and returns every replica's.
func (j *Journal) Renew(ctx context.Context, period time.Duration, stopping bool) (leases []Lease, err error) {
	err = j.db.Write(ctx, func(tx sqldb.Tx) error {
		tx.Exec(`INSERT INTO replicas VALUES ($1, `+databaseNow+` + $2, $3, $4)
			ON CONFLICT (id) DO UPDATE SET lease_until = excluded.lease_until, released = excluded.released, address = excluded.address`,
			j.Replica, period.Milliseconds(), stopping, j.Address)
		leases, err = readLeases(ctx, tx)
		return err
	})
	return leases, err
}

// Leases returns every replica's lease.
func (j *Journal) Leases(ctx context.Context) ([]Lease, error) {
	if !j.Shared() {
		return []Lease{{Replica: j.Replica, Until: time.Now(), Alive: true}}, nil
	}
	return readLeases(ctx, j.db)
}

// Lease returns a replica's lease as it is now. An unknown replica is not alive.
func (tx *Tx) Lease(replica string) Lease {
	if tx.batch.journal.Shared() {
		leases, err := readLeases(tx.ctx, tx.batch.sql)
		for _, lease := range keep(tx, leases, err) {
			if lease.Replica == replica {
				return lease
			}
		}
	}
	return Lease{Replica: replica}
}

func readLeases(ctx context.Context, from sqldb.Reader) ([]Lease, error) {
	return sqldb.All(ctx, from, func(scan sqldb.Scan) (lease Lease, err error) {
		var until int64
		err = scan(&lease.Replica, &until, &lease.Released, &lease.Address, &lease.Alive)
		lease.Until = time.UnixMilli(until)
		return lease, err
	}, `SELECT id, lease_until, released, address, lease_until > `+databaseNow+` FROM replicas ORDER BY id`)
}

// Release ends this replica's lease now, so that the others need not wait for it to run out.
func (j *Journal) Release(ctx context.Context) error {
	return j.exec(ctx, `UPDATE replicas SET lease_until = `+databaseNow+`, released = TRUE WHERE id = $1`, j.Replica)
}

// Forget removes a replica's lease.
func (j *Journal) Forget(ctx context.Context, replica string) error {
	return j.exec(ctx, `DELETE FROM replicas WHERE id = $1`, replica)
}

func (j *Journal) exec(ctx context.Context, statement string, args ...any) error {
	return j.db.Write(ctx, func(tx sqldb.Tx) error {
		tx.Exec(statement, args...)
		return nil
	})
}
