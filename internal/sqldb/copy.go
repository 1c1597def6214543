package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
)

// CopyToPostgres copies whole SQLite databases, which nothing else may be using, into schemas that have no tables.
// It is one transaction, and beforeCommit is its last step. Nothing has changed unless that step succeeded.
func CopyToPostgres(ctx context.Context, dir, url string, schemas []Schema, beforeCommit func() error) (rows int64, err error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		return 0, fmt.Errorf("the PostgreSQL URL: %w", err)
	}
	// The URL may be a server's, with settings for its pool.
	for name := range config.RuntimeParams {
		if strings.HasPrefix(name, "pool_") {
			delete(config.RuntimeParams, name)
		}
	}
	config.RuntimeParams["statement_timeout"] = "0"
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return 0, err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	tx := &postgresTx{ctx: ctx, conn: conn, queued: &pgx.Batch{}}
	tx.Exec("BEGIN")
	for _, schema := range schemas {
		if err := tx.installFresh(ctx, schema); err != nil {
			return 0, err
		}
	}
	for _, schema := range schemas {
		copied, err := copyDatabase(ctx, dir, conn, schema)
		if err != nil {
			return 0, fmt.Errorf("copying %s: %w", SQLiteFile(dir, schema.Service), err)
		}
		rows += copied
	}
	if err := beforeCommit(); err != nil {
		return 0, err
	}
	_, err = conn.Exec(context.WithoutCancel(ctx), "COMMIT")
	return rows, err
}

func (tx *postgresTx) installFresh(ctx context.Context, schema Schema) error {
	tx.Exec(`SELECT set_config('search_path', $1, TRUE)`, schema.inPostgres())
	tx.Serialize() // A server that starts now waits for the copy.
	used, err := One(ctx, tx, []any{new(int)}, `SELECT 1 FROM pg_tables WHERE schemaname = $1 LIMIT 1`, schema.inPostgres())
	if err != nil {
		return err
	}
	if used {
		return fmt.Errorf("the PostgreSQL database is not empty: its schema %s has tables; use one that Reins has never started on", schema.inPostgres())
	}
	if err := tx.install(ctx, schema); err != nil {
		return err
	}
	return tx.flush()
}

func copyDatabase(ctx context.Context, dir string, to *pgx.Conn, schema Schema) (rows int64, err error) {
	// Opening brings the source to the target's format.
	current, err := openSQLite(ctx, dir, schema)
	if err != nil {
		return 0, err
	}
	defer current.Close()
	tables, err := All(ctx, current, func(scan Scan) (name string, err error) {
		err = scan(&name)
		return name, err
	}, `SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY rowid`)
	if err != nil {
		return 0, err
	}
	for _, table := range tables {
		copied, err := copyTable(ctx, current.(*sqliteDB).readers.DB, to, schema, table)
		if err != nil {
			return 0, fmt.Errorf("table %s: %w", table, err)
		}
		rows += copied
	}
	return rows, nil
}

func copyTable(ctx context.Context, from *sql.DB, to *pgx.Conn, schema Schema, table string) (int64, error) {
	target := pgx.Identifier{schema.inPostgres(), table}
	// A migration may have put rows there, which the source has its own version of.
	if _, err := to.Exec(ctx, `DELETE FROM `+target.Sanitize()); err != nil {
		return 0, err
	}
	rows, err := from.QueryContext(ctx, `SELECT * FROM `+pgx.Identifier{table}.Sanitize())
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	columns, err := rows.ColumnTypes()
	if err != nil {
		return 0, err
	}
	names, values := make([]string, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		names[i] = column.Name()
		switch column.DatabaseTypeName() {
		case "INTEGER":
			values[i] = new(sql.NullInt64)
		case "BOOLEAN":
			values[i] = new(sql.NullBool)
		case "TEXT":
			values[i] = new(sql.NullString)
		case "BLOB":
			values[i] = new(blob)
		default:
			return 0, fmt.Errorf("column %s has the unknown type %q", column.Name(), column.DatabaseTypeName())
		}
	}
	return to.CopyFrom(ctx, target, names, pgx.CopyFromFunc(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		return values, rows.Scan(values...)
	}))
}

// blob keeps an empty value apart from NULL, which the SQLite driver's nil slice would become.
type blob struct{ sql.Null[[]byte] }

func (b *blob) BytesValue() ([]byte, error) {
	if b.Valid && b.V == nil {
		return []byte{}, nil
	}
	return b.V, nil
}
