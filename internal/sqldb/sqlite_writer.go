package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"net/url"

	"github.com/reins-dev/reins/internal/fault"
)

// sqliteWriter is the one connection that writes. It prepares each statement once, and gives those that return no rows
// straight to the driver, since database/sql's bookkeeping costs a sixth as much as a small insert does.
type sqliteWriter struct {
	db      *sql.DB
	conn    *sql.Conn
	queries map[string]*sql.Stmt
	execs   map[string]driver.StmtExecContext
	args    []driver.NamedValue
}

func openSQLiteWriter(file string, pragmas ...string) (*sqliteWriter, error) {
	db, err := openSQLiteFile(file, url.Values{"_pragma": pragmas})
	if err != nil {
		return nil, err
	}
	conn, err := db.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(failed(err), db.Close())
	}
	return &sqliteWriter{db: db, conn: conn, queries: map[string]*sql.Stmt{}, execs: map[string]driver.StmtExecContext{}}, nil
}

// Close leaves the statements to the driver, which ends them with their connection.
func (w *sqliteWriter) Close() error { return errors.Join(w.conn.Close(), w.db.Close()) }

func (w *sqliteWriter) exec(text string, args []any) error {
	return failed(w.conn.Raw(func(conn any) error {
		if w.execs[text] == nil {
			statement, err := conn.(driver.Conn).Prepare(sqliteDialect(text))
			if err != nil {
				return err
			}
			w.execs[text] = statement.(driver.StmtExecContext)
		}
		w.args = w.args[:0]
		defer func() { clear(w.args) }()
		for i, arg := range args {
			value, err := driver.DefaultParameterConverter.ConvertValue(arg)
			if err != nil {
				return err
			}
			w.args = append(w.args, driver.NamedValue{Ordinal: i + 1, Value: value})
		}
		_, err := w.execs[text].ExecContext(context.Background(), w.args)
		return err
	}))
}

func (w *sqliteWriter) query(each func(Scan) error, text string, args []any) error {
	if w.queries[text] == nil {
		statement, err := w.conn.PrepareContext(context.Background(), sqliteDialect(text))
		if err != nil {
			return failed(err)
		}
		w.queries[text] = statement
	}
	return visitStatement(w.queries[text], each, args)
}

type sqliteTx struct {
	writer *sqliteWriter
	err    error
}

func (tx *sqliteTx) Exec(statement string, args ...any) {
	if tx.err == nil {
		tx.err = tx.writer.exec(statement, args)
	}
}

func (tx *sqliteTx) Later(each func(Scan) error, query string, args ...any) {
	if tx.err == nil {
		tx.err = tx.writer.query(each, query, args)
	}
}

// Serialize has nothing to do, since SQLite has one writer at a time.
func (*sqliteTx) Serialize() {}

func (tx *sqliteTx) Query(_ context.Context, each func(Scan) error, query string, args ...any) error {
	if tx.err != nil {
		return tx.err
	}
	err := tx.writer.query(each, query, args)
	// Even a read can fill the disk, by spilling the cache. SQLite then rolls back, and would commit each later
	// statement by itself.
	if fault.Is(err, fault.Unavailable) {
		tx.err = err
	}
	return err
}

func (tx *sqliteTx) script(ctx context.Context, statements string) error {
	_, err := tx.writer.conn.ExecContext(ctx, statements)
	return err
}
