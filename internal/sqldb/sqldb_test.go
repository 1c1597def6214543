package sqldb_test

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

const (
	createItems = `CREATE TABLE items (name TEXT PRIMARY KEY, body BLOB) WITHOUT ROWID; INSERT INTO items VALUES ('first', NULL);`
	addSize     = `ALTER TABLE items ADD COLUMN size INTEGER`
	insert      = `INSERT INTO items (name) VALUES ($1)`
)

func schema(migrations ...string) sqldb.Schema {
	files := fstest.MapFS{}
	for i, text := range migrations {
		files[fmt.Sprintf("migrations/%04d.sql", i+1)] = &fstest.MapFile{Data: []byte(text)}
	}
	return sqldb.Schema{Service: "test", Migrations: files}
}

func open(t *testing.T, at sqldb.Location, migrations ...string) sqldb.DB {
	t.Helper()
	db, err := sqldb.Open(t.Context(), at, schema(migrations...))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func names(t *testing.T, from sqldb.Reader) []string {
	t.Helper()
	all, err := sqldb.All(t.Context(), from, func(scan sqldb.Scan) (name string, err error) {
		err = scan(&name)
		return name, err
	}, `SELECT name FROM items ORDER BY name`)
	require.NoError(t, err)
	return all
}

func TestReplicasThatStartTogetherMigrateOnce(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		if at.Postgres == "" {
			open(t, at) // The lock on the data folder keeps two processes from making the file at once.
		}
		var replicas errgroup.Group
		for range 6 {
			replicas.Go(func() error {
				db, err := sqldb.Open(t.Context(), at, schema(createItems, addSize))
				if err != nil {
					return err
				}
				return db.Close()
			})
		}
		require.NoError(t, replicas.Wait())
		require.Equal(t, []string{"first"}, names(t, open(t, at, createItems, addSize)))
	})
}

func TestMigrationsApplyStepByStepAndWhole(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		open(t, at, createItems)
		_, err := sqldb.Open(t.Context(), at, schema(createItems, addSize, "nonsense"))
		require.ErrorContains(t, err, "0003.sql")
		open(t, at, createItems)
		open(t, at, createItems, addSize)
		_, err = sqldb.Open(t.Context(), at, schema(createItems))
		require.ErrorContains(t, err, "has format 2, and this Reins knows only 1")
	})
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		db := open(t, at, createItems)
		refusal := errors.New("refused")
		require.ErrorIs(t, db.Write(t.Context(), func(tx sqldb.Tx) error {
			tx.Exec(insert, "second")
			require.Equal(t, []string{"first", "second"}, names(t, tx))
			require.Equal(t, []string{"first"}, names(t, db))
			return refusal
		}), refusal)

		err := db.Write(t.Context(), func(tx sqldb.Tx) error {
			tx.Exec(insert, "third")
			tx.Exec(insert, "first")
			return nil
		})
		require.True(t, fault.Is(err, fault.Unavailable), "%v", err)

		require.Panics(t, func() {
			_ = db.Write(t.Context(), func(tx sqldb.Tx) error {
				tx.Exec(insert, "fourth")
				names(t, tx)
				panic("bug")
			})
		})

		require.NoError(t, db.Write(t.Context(), func(tx sqldb.Tx) error { tx.Exec(insert, "Z"); return nil }))
		require.Equal(t, []string{"Z", "first"}, names(t, db), "keys sort by bytes")
	})
}

func TestValuesSurvive(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		db := open(t, at, createItems, addSize)
		const big = int64(9007199254740993)
		require.NoError(t, db.Write(t.Context(), func(tx sqldb.Tx) error {
			tx.Exec(`UPDATE items SET size = $2, body = $1`, []byte("a\x00\xff"), big)
			return nil
		}))
		var body []byte
		var size int64
		found, err := sqldb.One(t.Context(), db, []any{&body, &size}, `SELECT body, size FROM items WHERE name = $1`, "first")
		require.NoError(t, err)
		require.True(t, found)
		require.Equal(t, []byte("a\x00\xff"), body)
		require.Equal(t, big, size)
	})
}

func TestLeadReturnsWhatItsWorkDoes(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		db := open(t, at)
		done := errors.New("done")
		for range 2 {
			require.ErrorIs(t, db.Lead(t.Context(), "job", func(context.Context) error { return done }), done)
		}
	})
}

func TestOneReplicaLeadsUntilItsConnectionIsLost(t *testing.T) {
	at := sqltest.Postgres(t)
	events := make(chan string, 4)
	lead := func(name string) {
		db := open(t, at)
		go func() {
			_ = db.Lead(t.Context(), "job", func(ctx context.Context) error {
				events <- name + " leads"
				<-ctx.Done()
				events <- name + " resigns"
				return nil
			})
		}()
	}
	lead("a")
	require.Equal(t, "a leads", <-events)
	lead("b")
	db := open(t, at)
	require.Eventually(t, func() bool {
		tried, _ := sqldb.One(t.Context(), db, []any{new(int)}, `SELECT 1 FROM pg_stat_activity WHERE datname = current_database()
			AND state = 'idle' AND query LIKE 'SELECT pg_try%' AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory')`)
		return tried
	}, time.Minute, 10*time.Millisecond)
	require.Empty(t, events)

	_, err := sqldb.One(t.Context(), db, []any{new(bool)}, `SELECT pg_terminate_backend(pid) FROM pg_locks
		WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	require.NoError(t, err)
	require.ElementsMatch(t, []string{"a resigns", "b leads"}, []string{<-events, <-events})
}

func TestTheDatabasesOwnSettingsCannotWeakenAWrite(t *testing.T) {
	at := sqltest.Postgres(t)
	first := open(t, at, createItems)
	alter := func(setting string) {
		require.NoError(t, first.Write(t.Context(), func(tx sqldb.Tx) error {
			tx.Exec(`DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET ` + setting + `', current_database()); END $$`)
			return nil
		}))
	}
	for given, want := range map[string]string{"off": "on", "remote_apply": "remote_apply"} {
		alter("synchronous_commit = " + given)
		var got string
		_, err := sqldb.One(t.Context(), open(t, at, createItems), []any{&got}, `SELECT current_setting('synchronous_commit')`)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	alter("default_transaction_read_only = on")
	_, err := sqldb.Open(t.Context(), at, schema(createItems))
	require.ErrorContains(t, err, "read only connection", "such a host is passed over, as a standby is")
}

func TestNothingIsWrittenAfterAQueryHasFailed(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		db, clash := open(t, at, createItems), insert+` RETURNING name`
		if at.Postgres == "" { // This ends the transaction, as a full disk does.
			clash = `INSERT OR ROLLBACK INTO items (name) VALUES ($1) RETURNING name`
		}
		require.Error(t, db.Write(t.Context(), func(tx sqldb.Tx) error {
			tx.Exec(insert, "before")
			_, err := sqldb.One(t.Context(), tx, []any{new(string)}, clash, "first")
			require.Error(t, err)
			tx.Exec(insert, "after")
			return nil
		}))
		require.Equal(t, []string{"first"}, names(t, db))
	})
}

func TestAnUnknownDatabaseIsNoOutage(t *testing.T) {
	at := sqltest.Postgres(t)
	address, err := url.Parse(at.Postgres)
	require.NoError(t, err)
	address.Path = "/absent"
	at.Postgres = address.String()
	_, err = sqldb.Open(t.Context(), at, schema(createItems))
	require.ErrorContains(t, err, `database "absent" does not exist`)
	require.NotContains(t, err.Error(), "try again")
}
