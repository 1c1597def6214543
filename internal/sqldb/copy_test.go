package sqldb_test

import (
	"database/sql"
	"errors"
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func TestACopyKeepsEveryValueOrChangesNothing(t *testing.T) {
	schemas := []sqldb.Schema{{Service: "odd", Migrations: fstest.MapFS{
		"0001.sql": {Data: []byte(`CREATE TABLE seeded (n INTEGER PRIMARY KEY); INSERT INTO seeded VALUES (0);`)},
		"0002.sql": {Data: []byte(`CREATE TABLE later (id INTEGER PRIMARY KEY, n INTEGER, "order" TEXT, body BLOB, flag BOOLEAN);`)},
	}}}
	to := sqltest.Postgres(t)
	from := sqldb.Location{Dir: to.Dir}
	type row struct {
		n       sql.NullInt64
		text    sql.NullString
		body    string
		noBody  bool
		flag    sql.NullBool
		seedSum int64
	}
	use := func(at sqldb.Location, write func(sqldb.Tx)) []row {
		db, err := sqldb.Open(t.Context(), at, schemas[0])
		require.NoError(t, err)
		defer db.Close()
		require.NoError(t, db.Write(t.Context(), func(tx sqldb.Tx) error { write(tx); return nil }))
		rows, err := sqldb.All(t.Context(), db, func(scan sqldb.Scan) (r row, err error) {
			var body []byte
			err = scan(&r.n, &r.text, &body, &r.noBody, &r.flag, &r.seedSum)
			r.body = string(body)
			return r, err
		}, `SELECT n, "order", body, body IS NULL, flag, (SELECT count(*) + max(n) FROM seeded) FROM later ORDER BY id`)
		require.NoError(t, err)
		return rows
	}
	want := use(from, func(tx sqldb.Tx) {
		tx.Exec(`UPDATE seeded SET n = 7`)
		tx.Exec(`INSERT INTO later VALUES (1, NULL, NULL, NULL, NULL), (2, 0, '', x'', FALSE)`)
		tx.Exec(`INSERT INTO later VALUES (3, $1, $2, $3, $4)`, int64(math.MinInt64), "2030-01-31\t名前\\N", []byte{0, 0xff, '\n'}, true)
	})
	require.Len(t, want, 3)

	late := errors.New("a failure at the last moment")
	_, err := sqldb.CopyToPostgres(t.Context(), from.Dir, to.Postgres, schemas, func() error { return late })
	require.ErrorIs(t, err, late)
	_, err = sqldb.CopyToPostgres(t.Context(), from.Dir, to.Postgres, schemas, func() error { return nil })
	require.NoError(t, err)
	require.Equal(t, want, use(to, func(sqldb.Tx) {}))
	_, err = sqldb.CopyToPostgres(t.Context(), from.Dir, to.Postgres, schemas, func() error { return nil })
	require.ErrorContains(t, err, "not empty")
}
