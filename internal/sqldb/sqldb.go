// Package sqldb puts SQLite and PostgreSQL behind one small interface, so that each store is written once.
//
// Statements use $1, $2 and the SQL that both databases share. Arguments are int64, string, []byte, bool or nil.
// Text holds keys only: PostgreSQL refuses NUL, so content goes in BLOB columns.
package sqldb

import (
	"context"
	"io/fs"
)

// Scan copies the current row's columns.
type Scan func(into ...any) error

// Reader runs queries.
type Reader interface {
	// Query calls each for every row. each must not run another statement, and may return Stop.
	Query(ctx context.Context, each func(Scan) error, query string, args ...any) error
}

// Tx is a write transaction.
type Tx interface {
	// Reader sees what the transaction has written.
	Reader
	// Exec may put the statement off until the next Query or the commit, to save a round trip.
	// If it fails, so does that Query or the commit.
	Exec(statement string, args ...any)
	// Later is a Query that may be put off as Exec is.
	Later(each func(Scan) error, query string, args ...any)
	// Serialize waits for, and then excludes until this one ends, every other transaction that calls it.
	Serialize()
}

// DB is one service's database. A failure of the database is a fault.Unavailable.
type DB interface {
	// Reader sees every transaction that has committed.
	Reader
	// Write commits what fn does, unless fn fails. After an error from the database the outcome is unknown.
	// Writers on different replicas take turns only if they begin by Serialize, or by updating the same row.
	Write(ctx context.Context, fn func(Tx) error) error
	// Shared reports whether other processes write to it too.
	Shared() bool
	// Lead waits until this process alone holds the named lock, and runs fn with a context that ends if the
	// lock is lost. The loss is noticed late, so fn must still fence its writes.
	Lead(ctx context.Context, name string, fn func(context.Context) error) error
	Close() error
}

// Schema describes one service's tables.
type Schema struct {
	// Service names the SQLite file or the PostgreSQL schema.
	Service string
	// Migrations holds files named like 0001_first.sql, at any depth, in SQLite's dialect with the types
	// INTEGER, TEXT, BLOB and BOOLEAN.
	Migrations fs.FS
	// Rebuildable lets a commit return before it is on disk. Power loss may then undo the latest commits, whole.
	Rebuildable bool
}

// Location says where the databases are: in PostgreSQL if that is set, else in files under Dir.
type Location struct {
	Dir      string
	Postgres string
}

// Open opens a service's database and brings its tables up to date.
func Open(ctx context.Context, at Location, schema Schema) (DB, error) {
	if at.Postgres != "" {
		return schema.withCrashPoints(openPostgres(ctx, at.Postgres, schema))
	}
	return schema.withCrashPoints(openSQLite(ctx, at.Dir, schema))
}

type stop struct{}

func (stop) Error() string { return "no more rows are wanted" }

// Stop ends a Query early and without error.
var Stop error = stop{}

// One scans a query's first row, and reports whether there was one.
func One(ctx context.Context, from Reader, into []any, query string, args ...any) (found bool, err error) {
	err = from.Query(ctx, func(scan Scan) error {
		if found {
			return Stop
		}
		found = true
		return scan(into...)
	}, query, args...)
	return found, err
}

// All collects a query's rows.
func All[T any](ctx context.Context, from Reader, read func(Scan) (T, error), query string, args ...any) ([]T, error) {
	var items []T
	err := from.Query(ctx, func(scan Scan) error {
		item, err := read(scan)
		items = append(items, item)
		return err
	}, query, args...)
	return items, err
}

// rows is what the two drivers' results share.
type rows interface {
	Next() bool
	Scan(...any) error
	Err() error
}

func visit(result rows, each func(Scan) error) error {
	for result.Next() {
		if err := each(result.Scan); err == Stop { //nolint:errorlint // Stop is never wrapped.
			return nil
		} else if err != nil {
			return err
		}
	}
	return failed(result.Err())
}
