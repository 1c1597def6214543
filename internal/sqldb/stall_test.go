package sqldb_test

import (
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func TestAWriterThatStallsInMidSendLosesItsLock(t *testing.T) {
	t.Parallel()
	at := sqltest.Postgres(t)
	db := open(t, at, createItems)

	// This is a process that froze, or was cut off, with half of a batch sent.
	stalled, err := pgconn.Connect(t.Context(), at.Postgres+"&idle_in_transaction_session_timeout=1s")
	require.NoError(t, err)
	defer stalled.Close(t.Context())
	batch := stalled.StartPipeline(t.Context())
	batch.SendQueryParams(`SELECT pg_advisory_xact_lock(hashtext('reins_test'))`, nil, nil, nil, nil)
	batch.SendFlushRequest()
	require.NoError(t, batch.Flush())
	locked, err := batch.GetResults()
	require.NoError(t, err)
	require.NoError(t, locked.(*pgconn.ResultReader).Read().Err)

	require.NoError(t, db.Write(t.Context(), func(tx sqldb.Tx) error {
		tx.Serialize()
		tx.Exec(insert, "second")
		return nil
	}))
}
