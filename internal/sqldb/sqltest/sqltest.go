// Package sqltest gives tests empty databases.
package sqltest

import (
	"sync"
	"testing"

	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// Server returns the PostgreSQL server that a test binary shares, and which ends with it. Tests must not stop it.
var Server = sync.OnceValues(func() (*servers.Postgres, error) {
	yard, err := servers.NewYard()
	if err != nil {
		return nil, err
	}
	return yard.Postgres("fsync=off", "full_page_writes=off", "autovacuum=off")
})

// Each runs a test on SQLite and on PostgreSQL.
func Each(t *testing.T, test func(t *testing.T, at sqldb.Location)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, sqldb.Location{Dir: t.TempDir()}) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// Postgres returns a new PostgreSQL database, and an empty Dir beside it.
func Postgres(tb testing.TB) sqldb.Location {
	tb.Helper()
	server, err := Server()
	servers.Check(tb, err)
	url, err := server.NewDatabase(tb.Context())
	servers.Check(tb, err)
	return sqldb.Location{Dir: tb.TempDir(), Postgres: url}
}
