package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"modernc.org/sqlite"
)

const (
	sqliteReaders = 4
	// The system caches the files too, so these hold only the tops and the growing ends of the trees.
	writerCache = "cache_size(-1024)"
	readerCache = "cache_size(-256)"
)

type sqliteDB struct {
	readers *sqlitePool
	writing sync.Mutex
	writer  *sqliteWriter
}

// SQLiteFile is where a service's database lies in a data folder.
func SQLiteFile(dir, service string) string { return filepath.Join(dir, service+".db") }

func openSQLite(ctx context.Context, dir string, schema Schema) (DB, error) {
	if err := Barred(dir); err != nil {
		return nil, err
	}
	file, err := filepath.Abs(SQLiteFile(dir, schema.Service))
	if err != nil {
		return nil, err
	}
	// SQLite would make the file readable by all, and gives its log the same mode.
	if _, err := os.Stat(file); errors.Is(err, os.ErrNotExist) {
		if err := os.WriteFile(file, nil, 0o600); err != nil {
			return nil, err
		}
	}
	// It is as durable as fsync, and leaves out the file's times. A system that lacks it keeps fsync.
	_, _ = sqlite.Fdatasync(true)
	synchronous := "synchronous(FULL)"
	if schema.Rebuildable {
		synchronous = "synchronous(NORMAL)"
	}
	writer, err := openSQLiteWriter(file, "journal_mode(WAL)", synchronous, "fullfsync(1)", "wal_autocheckpoint(4000)", writerCache)
	if err != nil {
		return nil, err
	}
	readers, err := openSQLitePool(file, sqliteReaders, "query_only(1)", readerCache)
	if err != nil {
		return nil, errors.Join(err, writer.Close())
	}
	db := &sqliteDB{readers: readers, writer: writer}
	if err := db.Write(ctx, func(tx Tx) error { return migrate(ctx, tx.(scripted), schema) }); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", file, err), db.Close())
	}
	return db, nil
}

func (db *sqliteDB) Query(ctx context.Context, each func(Scan) error, query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return db.readers.query(each, query, args)
}

func (db *sqliteDB) Write(ctx context.Context, fn func(Tx) error) error {
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	tx := &sqliteTx{writer: db.writer}
	if tx.Exec("BEGIN IMMEDIATE"); tx.err != nil {
		return tx.err
	}
	committed := false
	defer func() { // Deferred so that a panic, which the server survives, does not leave the transaction open.
		if !committed {
			_ = db.writer.exec("ROLLBACK", nil) // It fails only when SQLite has rolled back already.
		}
	}()
	if err := fn(tx); err != nil {
		return err
	}
	tx.Exec("COMMIT")
	committed = tx.err == nil
	return tx.err
}

func (*sqliteDB) Shared() bool { return false }

// Lead has nothing to wait for: the lock on the data folder keeps other processes out.
func (*sqliteDB) Lead(ctx context.Context, _ string, fn func(context.Context) error) error {
	return fn(ctx)
}

func (db *sqliteDB) Close() error {
	db.writing.Lock()
	defer db.writing.Unlock()
	return errors.Join(db.readers.Close(), db.writer.Close())
}

func openSQLiteFile(absolute string, options url.Values) (*sql.DB, error) {
	options["_pragma"] = append([]string{"busy_timeout(10000)"}, options["_pragma"]...)
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: options.Encode()}
	return sql.Open("sqlite", source.String())
}

func sqliteDialect(text string) string { return strings.ReplaceAll(text, "$", "?") }

func visitStatement(statement *sql.Stmt, each func(Scan) error, args []any) error {
	result, err := statement.Query(args...)
	if err != nil {
		return failed(err)
	}
	defer result.Close()
	return visit(result, each)
}
