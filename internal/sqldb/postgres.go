package sqldb

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// stallTimeout is how long a frozen process keeps its locks before PostgreSQL ends its connection.
	stallTimeout = "4s"
	leadInterval = 500 * time.Millisecond
	// writeTimeout bounds a transaction whose server has stopped answering.
	writeTimeout = 30 * time.Second
)

// postgresTypes turns a migration into PostgreSQL's dialect. Keys sort by bytes, as they do in SQLite.
var postgresTypes = strings.NewReplacer("INTEGER", "BIGINT", "BLOB", "BYTEA", "TEXT", `TEXT COLLATE "C"`, " WITHOUT ROWID", "")

type postgresDB struct {
	pool   *pgxpool.Pool
	schema string
}

func openPostgres(ctx context.Context, url string, schema Schema) (DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the PostgreSQL URL: %w", unread)
	} else if err != nil { // pgx quotes the URL, and cannot find the password in a malformed one to hide it.
		return nil, errors.New("the PostgreSQL URL must look like postgres://USER:PASSWORD@HOST:PORT/DATABASE[?OPTION=VALUE], " +
			"with valid options and with special characters percent-encoded")
	}
	name := schema.inPostgres()
	settings := config.ConnConfig.RuntimeParams
	settings["search_path"] = name
	settings["idle_in_transaction_session_timeout"] = stallTimeout
	settings["default_transaction_isolation"] = "read committed"
	// Every query has an index, but a plan cached while its table was small would scan it for ever.
	settings["enable_seqscan"] = "off"
	settings["jit"] = "off"
	if schema.Rebuildable {
		settings["synchronous_commit"] = "off"
	} else {
		config.AfterConnect = syncCommits
	}
	// Of several hosts, the driver would take the first that answers, and a standby grants advisory locks of its own.
	if config.ConnConfig.ValidateConnect == nil {
		config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	hint := ""
	if verifyByDefault(&config.ConnConfig.Config, url) {
		hint = " (with sslmode=verify-full, since the URL names no sslmode)"
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 5 * time.Second
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &postgresDB{pool: pool, schema: name}
	err = db.transact(ctx, func(tx *postgresTx) error {
		tx.Serialize()
		return tx.install(ctx, schema)
	})
	if err != nil {
		pool.Close()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && wrongURL(refusal) {
			err = refusal // Trying again would not help.
		}
		return nil, fmt.Errorf("opening PostgreSQL%s: %w", hint, err)
	}
	return db, nil
}

// wrongURL tells a refused user or password (class 28) and an unknown database (3D) from an outage.
func wrongURL(refusal *pgconn.PgError) bool {
	return strings.HasPrefix(refusal.Code, "28") || strings.HasPrefix(refusal.Code, "3D")
}

func (s Schema) inPostgres() string { return "reins_" + s.Service }

// install brings a schema, which must be the search path, up to date.
func (tx *postgresTx) install(ctx context.Context, schema Schema) error {
	// CREATE SCHEMA IF NOT EXISTS needs a right that a role which only owns its schema lacks.
	exists, err := One(ctx, tx, []any{new(int)}, `SELECT 1 FROM pg_namespace WHERE nspname = $1`, schema.inPostgres())
	if err != nil {
		return err
	}
	if !exists {
		tx.Exec(`CREATE SCHEMA ` + schema.inPostgres())
	}
	return migrate(ctx, tx, schema)
}

func (db *postgresDB) Query(ctx context.Context, each func(Scan) error, query string, args ...any) error {
	result, err := db.pool.Query(ctx, query, args...)
	if err != nil {
		return failed(err)
	}
	defer result.Close()
	return visit(result, each)
}

func (db *postgresDB) Write(ctx context.Context, fn func(Tx) error) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	return db.transact(ctx, func(tx *postgresTx) error { return fn(tx) })
}

func (db *postgresDB) transact(ctx context.Context, fn func(*postgresTx) error) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return failed(err)
	}
	defer conn.Release() // The pool closes a connection that is left inside a transaction.
	defer db.unblock(ctx)()
	tx := &postgresTx{ctx: ctx, conn: conn.Conn(), queued: &pgx.Batch{}}
	tx.Exec("BEGIN")
	if err = fn(tx); err == nil {
		tx.Exec("COMMIT")
		err = tx.flush()
	}
	if err != nil {
		_, _ = conn.Exec(ctx, "ROLLBACK")
	}
	return err
}

func (*postgresDB) Shared() bool { return true }

func (db *postgresDB) Lead(ctx context.Context, name string, fn func(context.Context) error) error {
	config := db.pool.Config().ConnConfig
	config.RuntimeParams["idle_session_timeout"] = stallTimeout
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return failed(err)
	}
	defer conn.Close(context.WithoutCancel(ctx))

	ticks := time.NewTicker(leadInterval)
	defer ticks.Stop()
	for {
		var held bool
		if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtext($1))`, db.schema+"."+name).Scan(&held); err != nil {
			return failed(err)
		}
		if held {
			break
		}
		<-ticks.C
	}

	leading, resign := context.WithCancel(ctx)
	defer resign()
	done := make(chan error, 1)
	go func() { done <- fn(leading) }()
	for {
		select {
		case err := <-done:
			return err
		case <-ticks.C:
			if err := conn.Ping(ctx); err != nil {
				resign()
				<-done //nolint:errcheck // The lost lock is the cause, whatever fn says.
				return failed(err)
			}
		}
	}
}

func (db *postgresDB) Close() error {
	db.pool.Close()
	return nil
}

// postgresTx pipelines: statements wait until a query or the commit needs the server.
type postgresTx struct {
	ctx    context.Context
	conn   *pgx.Conn
	queued *pgx.Batch
	err    error
}

func (tx *postgresTx) Exec(statement string, args ...any) { tx.queued.Queue(statement, args...) }

func (tx *postgresTx) Later(each func(Scan) error, query string, args ...any) {
	tx.queued.Queue(query, args...).Query(func(result pgx.Rows) error { return visit(result, each) })
}

func (tx *postgresTx) Serialize() {
	tx.Exec(`SELECT pg_advisory_xact_lock(hashtext(current_setting('search_path')))`)
}

func (tx *postgresTx) Query(_ context.Context, each func(Scan) error, query string, args ...any) error {
	var visitErr error
	tx.queued.Queue(query, args...).Query(func(result pgx.Rows) error {
		visitErr = visit(result, each)
		return nil
	})
	return errors.Join(tx.flush(), visitErr)
}

func (tx *postgresTx) flush() error {
	batch := tx.queued
	tx.queued = &pgx.Batch{}
	if tx.err == nil && batch.Len() > 0 {
		tx.err = failed(tx.conn.SendBatch(tx.ctx, batch).Close())
	}
	return tx.err
}

func (tx *postgresTx) script(ctx context.Context, statements string) error {
	if err := tx.flush(); err != nil {
		return err
	}
	_, err := tx.conn.Exec(ctx, postgresTypes.Replace(statements))
	return err
}
