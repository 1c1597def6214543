package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/sqldb"
)

// CopiedFolder, in the data folder, keeps the SQLite files that have been copied.
const CopiedFolder = "copied-to-postgres"

// Copy moves a stopped server's databases into an empty PostgreSQL database, and returns how many rows that was.
// The folder keeps the agents' files, and refuses from then on to run on SQLite: with two live copies, one action
// could be approved in both.
func Copy(ctx context.Context, dir datadir.Dir, postgres string) (rows int64, err error) {
	if err := checkEmbedded(dir); err != nil {
		return 0, err
	}
	unlock, err := dir.Lock()
	if err != nil {
		return 0, fmt.Errorf("%w; stop it first", err)
	}
	defer func() { err = errors.Join(err, unlock()) }()

	// The bar comes before the commit, so that no crash leaves both usable.
	doubt := fmt.Sprintf("a copy to PostgreSQL was cut off as it committed. If that database has the table reins_runtime.entries, "+
		"the copy is whole: start Reins with --postgres. If not, remove %s and copy again", sqldb.BarFile)
	barred := false
	rows, err = sqldb.CopyToPostgres(ctx, string(dir), postgres, schemas(), func() error {
		err := dir.Write(sqldb.BarFile, doubt)
		barred = err == nil
		return err
	})
	if err != nil && barred {
		return 0, errors.Join(err, sqldb.Barred(string(dir)))
	} else if err != nil {
		return 0, err
	}
	if err := errors.Join(dir.Write(sqldb.BarFile, "its databases have moved to PostgreSQL: start Reins with --postgres, and back them up with pg_dump"), setAside(dir)); err != nil {
		return rows, fmt.Errorf("the copy is whole and the SQLite files are barred, but they were not set aside: %w", err)
	}
	return rows, nil
}

// setAside leaves the files in a folder that is barred too.
func setAside(dir datadir.Dir) error {
	aside := datadir.Dir(dir.Path(CopiedFolder))
	if err := os.MkdirAll(string(aside), 0o700); err != nil {
		return err
	}
	if err := aside.Write(sqldb.BarFile, "these databases have been copied to PostgreSQL, and using them again could run an action twice"); err != nil {
		return err
	}
	for _, schema := range schemas() {
		for _, suffix := range []string{"", "-wal", "-shm"} {
			name := sqldb.SQLiteFile("", schema.Service) + suffix
			if err := os.Rename(dir.Path(name), aside.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}
