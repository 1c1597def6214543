//go:build crashpoints

package sqldb

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
)

// crashing lets the fault tests kill the process on either side of a chosen commit. Each time that it passes a point,
// it takes the first file from REINS_CRASH_POINTS/SERVICE/{before,after}, and dies if that is named "stop".
type crashing struct {
	DB
	dir string
}

func (s Schema) withCrashPoints(db DB, err error) (DB, error) {
	if dir := os.Getenv("REINS_CRASH_POINTS"); dir != "" && err == nil {
		return crashing{db, filepath.Join(dir, s.Service)}, nil
	}
	return db, err
}

func (db crashing) Write(ctx context.Context, fn func(Tx) error) error {
	// Leases are renewed by the clock, and would make the count skip a commit.
	if _, file, _, _ := runtime.Caller(1); filepath.Base(file) == "lease.go" {
		return db.DB.Write(ctx, fn)
	}
	err := db.DB.Write(ctx, func(tx Tx) error {
		err := fn(tx)
		if err == nil { // A query sends the statements that were put off.
			_, err = One(ctx, tx, []any{new(int)}, `SELECT 1`)
			db.pass("before")
		}
		return err
	})
	if err == nil {
		db.pass("after")
	}
	return err
}

func (db crashing) pass(point string) {
	files, _ := filepath.Glob(filepath.Join(db.dir, point, "*"))
	for _, file := range files {
		if os.Remove(file) != nil { // Another replica took it.
			continue
		}
		if filepath.Base(file) == "stop" {
			self, _ := os.FindProcess(os.Getpid())
			_ = self.Kill()
			select {}
		}
		return
	}
}
