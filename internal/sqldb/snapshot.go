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
)

// BarFile keeps every SQLite database in its folder from being opened or made. It holds the reason.
const BarFile = "sqlite.barred"

// Barred returns the reason why a folder's databases must not be used, if there is one.
func Barred(dir string) error {
	reason, err := os.ReadFile(filepath.Join(dir, BarFile))
	switch {
	case errors.Is(err, os.ErrNotExist):
		return nil
	case err != nil:
		return err
	}
	return fmt.Errorf("data folder %s: %s", dir, strings.TrimSpace(string(reason)))
}

// Snapshot writes a service's SQLite database, as it is at one instant, into another folder. It holds up no writer.
func Snapshot(ctx context.Context, from, to, service string) error {
	target, err := filepath.Abs(SQLiteFile(to, service))
	if err != nil {
		return err
	}
	source, err := readSQLite(from, service)
	if err != nil {
		return err
	}
	defer source.Close()
	if _, err := source.ExecContext(ctx, `VACUUM INTO ?`, target); err != nil {
		return fmt.Errorf("copying %s: %w", SQLiteFile(from, service), err)
	}
	return nil
}

func readSQLite(dir, service string) (*sql.DB, error) {
	file, err := filepath.Abs(SQLiteFile(dir, service))
	if err != nil {
		return nil, err
	}
	return openSQLiteFile(file, url.Values{"mode": {"ro"}})
}
