package sqldb

import (
	"context"
	"fmt"
	"io/fs"
	"path"
)

// scripted is a transaction that can also run a file of statements.
type scripted interface {
	Tx
	script(ctx context.Context, statements string) error
}

// migrate applies the migrations that the database lacks, inside a transaction that excludes other migrators.
func migrate(ctx context.Context, tx scripted, schema Schema) error {
	var files []string
	err := fs.WalkDir(schema.Migrations, ".", func(name string, _ fs.DirEntry, err error) error {
		if path.Ext(name) == ".sql" {
			files = append(files, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := tx.script(ctx, `CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)`); err != nil {
		return err
	}
	var version int
	if _, err := One(ctx, tx, []any{&version}, `SELECT count(*) FROM migrations`); err != nil {
		return err
	}
	if version > len(files) {
		return fmt.Errorf("the %s database has format %d, and this Reins knows only %d: run a newer Reins",
			schema.Service, version, len(files))
	}
	for ; version < len(files); version++ {
		statements, err := fs.ReadFile(schema.Migrations, files[version])
		if err != nil {
			return err
		}
		if err := tx.script(ctx, string(statements)); err != nil {
			return fmt.Errorf("migration %s: %w", files[version], err)
		}
		tx.Exec(`INSERT INTO migrations VALUES ($1)`, int64(version+1))
	}
	return nil
}
