package sqldb

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reins-dev/reins/internal/fault"
)

func failed(err error) error {
	if err == nil {
		return nil
	}
	if full(err) { // It will not pass by itself, so whoever is refused should know whom to tell.
		return &fault.Error{Code: fault.Unavailable, Message: "the database's disk is full; try again when it has room", Cause: err}
	}
	return fault.Retry("the database", err)
}

func full(err error) bool {
	const diskFull = "53100"
	if cause, ok := errors.AsType[*pgconn.PgError](err); ok {
		return cause.Code == diskFull
	}
	// SQLite has a code of its own for when it is the log's index that cannot grow.
	cause, ok := errors.AsType[sqliteError](err)
	return ok && (cause.Code() == sqlite3.SQLITE_FULL || cause.Code() == sqlite3.SQLITE_IOERR_SHMSIZE)
}

type sqliteError interface {
	error
	Code() int
}
