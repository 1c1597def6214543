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

	_ "modernc.org/sqlite" // Registers the driver.
)

const sqliteReaders = 4

type sqliteDB struct {
	readers *sqlitePool
	writing sync.Mutex
	writer  *sqlitePool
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
	synchronous := "synchronous(FULL)"
	if schema.Rebuildable {
		synchronous = "synchronous(NORMAL)"
	}
	writer, err := openSQLitePool(file, 1, "journal_mode(WAL)", synchronous, "fullfsync(1)", "wal_autocheckpoint(4000)", "cache_size(-8000)")
	if err != nil {
		return nil, err
	}
	readers, err := openSQLitePool(file, sqliteReaders, "query_only(1)")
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
	tx := &sqliteTx{pool: db.writer}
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

func (db *sqliteDB) Close() error { return errors.Join(db.readers.Close(), db.writer.Close()) }

// sqliteTx relies on its pool having one connection, which spares preparing each statement again.
type sqliteTx struct {
	pool *sqlitePool
	err  error
}

func (tx *sqliteTx) Exec(statement string, args ...any) {
	if tx.err == nil {
		tx.err = tx.pool.exec(statement, args)
	}
}

func (tx *sqliteTx) Later(each func(Scan) error, query string, args ...any) {
	if tx.err == nil {
		tx.err = tx.pool.query(each, query, args)
	}
}

// Serialize has nothing to do, since SQLite has one writer at a time.
func (*sqliteTx) Serialize() {}

func (tx *sqliteTx) Query(_ context.Context, each func(Scan) error, query string, args ...any) error {
	if tx.err != nil {
		return tx.err
	}
	return tx.pool.query(each, query, args)
}

func (tx *sqliteTx) script(_ context.Context, statements string) error {
	_, err := tx.pool.Exec(statements)
	return err
}

// sqlitePool prepares each statement once. It passes no context, since the driver would start a goroutine
// to watch one for every statement.
type sqlitePool struct {
	*sql.DB
	statements sync.Map
}

func openSQLitePool(file string, size int, pragmas ...string) (*sqlitePool, error) {
	db, err := openSQLiteFile(file, url.Values{"_pragma": pragmas})
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	return &sqlitePool{DB: db}, nil
}

func openSQLiteFile(absolute string, options url.Values) (*sql.DB, error) {
	options["_pragma"] = append([]string{"busy_timeout(10000)"}, options["_pragma"]...)
	source := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(absolute), "/"), RawQuery: options.Encode()}
	return sql.Open("sqlite", source.String())
}

func (p *sqlitePool) prepared(text string) (*sql.Stmt, error) {
	if statement, ok := p.statements.Load(text); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := p.Prepare(strings.ReplaceAll(text, "$", "?"))
	if err != nil {
		return nil, failed(err)
	}
	p.statements.Store(text, statement)
	return statement, nil
}

func (p *sqlitePool) exec(text string, args []any) error {
	statement, err := p.prepared(text)
	if err != nil {
		return err
	}
	_, err = statement.Exec(args...)
	return failed(err)
}

func (p *sqlitePool) query(each func(Scan) error, text string, args []any) error {
	statement, err := p.prepared(text)
	if err != nil {
		return err
	}
	result, err := statement.Query(args...)
	if err != nil {
		return failed(err)
	}
	defer result.Close()
	return visit(result, each)
}
