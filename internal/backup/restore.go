package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/runtime"
)

// Restored says what a restore brought back.
type Restored struct {
	Manifest
	runtime.Unfinished
}

// Restore fills a data folder, which must be empty or absent, from a backup. Unless keepPending is set, it ends the
// work that the backup caught unfinished. After an error the folder is as it was.
func Restore(ctx context.Context, file string, dir datadir.Dir, keepPending bool) (restored Restored, err error) {
	source, err := os.Open(file)
	if err != nil {
		return restored, err
	}
	defer source.Close()
	release, err := claim(dir)
	if err != nil {
		return restored, err
	}
	defer func() { err = errors.Join(err, release(err != nil)) }()

	// The bar keeps a server from starting on what a crash leaves.
	if err := dir.Write(sqldb.BarFile, "a restore into it did not finish; empty it and restore again"); err != nil {
		return restored, err
	}
	staging := dir.Path("restoring")
	if err := os.Mkdir(staging, 0o700); err != nil {
		return restored, err
	}
	if restored.Manifest, err = unpack(ctx, source, staging); err != nil {
		return restored, fmt.Errorf("%s: %w", file, err)
	}
	store := sqldb.Location{Dir: staging}
	if err := checkFormats(ctx, store); err != nil {
		return restored, err
	}
	if restored.Unfinished, err = runtime.MarkRestored(ctx, store, restored.TakenAt, keepPending); err != nil {
		return restored, err
	}
	entries, err := os.ReadDir(staging)
	for _, entry := range entries {
		err = errors.Join(err, os.Rename(filepath.Join(staging, entry.Name()), dir.Path(entry.Name())))
	}
	if err := errors.Join(err, os.Remove(staging)); err != nil {
		return restored, err
	}
	datadir.SyncDir(string(dir))
	defer datadir.SyncDir(string(dir))
	return restored, os.Remove(dir.Path(sqldb.BarFile))
}

// checkFormats refuses what this program's server would.
func checkFormats(ctx context.Context, store sqldb.Location) error {
	for _, schema := range schemas() {
		db, err := sqldb.Open(ctx, store, schema)
		if err != nil {
			return err
		}
		if err := db.Close(); err != nil {
			return err
		}
	}
	return nil
}

// claim locks an empty folder, making it if need be. release can remove all that has been made since.
func claim(dir datadir.Dir) (release func(undo bool) error, err error) {
	var made []string
	for folder := filepath.Clean(string(dir)); folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Lstat(folder); errors.Is(err, fs.ErrNotExist) {
			made = append(made, folder)
		}
	}
	// The first check spares another's folder a lock file, and the second settles a race.
	if err := checkEmpty(dir); err != nil {
		return nil, err
	}
	unlock, err := dir.Lock()
	if err != nil {
		return nil, err
	}
	if err := checkEmpty(dir); err != nil {
		return nil, errors.Join(err, unlock())
	}
	return func(undo bool) error {
		if !undo {
			return unlock()
		}
		paths, err := contents(dir)
		for _, path := range paths {
			err = errors.Join(err, removeAll(path))
		}
		err = errors.Join(err, unlock(), os.Remove(dir.Path(datadir.LockFile)))
		for _, folder := range made {
			err = errors.Join(err, os.Remove(folder))
		}
		return err
	}, nil
}

// contents lists what a folder holds besides its lock and what a new volume has.
func contents(dir datadir.Dir) (paths []string, err error) {
	entries, err := os.ReadDir(string(dir))
	for _, entry := range entries {
		if entry.Name() != datadir.LockFile && entry.Name() != "lost+found" {
			paths = append(paths, dir.Path(entry.Name()))
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return paths, err
}

func checkEmpty(dir datadir.Dir) error {
	paths, err := contents(dir)
	if len(paths) > 0 {
		return fmt.Errorf("%s is not empty, and a restore replaces nothing: name an empty folder with --data", dir)
	}
	return err
}

// removeAll also removes read-only folders, such as those of Go's module cache.
func removeAll(path string) error {
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
