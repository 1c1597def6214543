package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// watch is one call of Watch.
type watch struct {
	*box
	root      *os.Root
	events    *fsnotify.Watcher
	top       string
	recursive bool
	report    func(sandbox.Change)
	folders   map[string]bool
}

func (b *box) Watch(ctx context.Context, path string, recursive bool, report func(sandbox.Change)) error {
	return b.inWorkspace(ctx, "watch", path, func(root *os.Root, name string) error {
		if info, err := root.Stat(name); err != nil {
			return err
		} else if !info.IsDir() {
			return syscall.ENOTDIR
		}
		w := &watch{box: b, root: root, top: name, recursive: recursive, report: report}
		defer w.close()
		if err := w.begin(); err != nil {
			return err
		}
		report(sandbox.Change{Type: sandbox.Ready})
		for {
			var err error
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-b.life.Done():
				return errClosed
			case event := <-w.events.Events:
				err = w.handle(event)
			case err = <-w.events.Errors:
				// New folders may be among what was lost.
				if errors.Is(err, fsnotify.ErrEventOverflow) {
					err = w.begin()
					report(sandbox.Change{Type: sandbox.Overflowed})
				}
			}
			if err != nil {
				return err
			}
		}
	})
}

func (w *watch) begin() (err error) {
	w.close()
	if w.events, err = fsnotify.NewWatcher(); err != nil {
		return err
	}
	w.folders = map[string]bool{}
	return w.add(w.top, false)
}

func (w *watch) close() {
	if w.events != nil {
		w.events.Close()
	}
}

// add watches a folder and those under it. What a new folder already holds was made before its watch, so it is told.
func (w *watch) add(name string, isNew bool) error {
	path := filepath.Join(w.workspace, name)
	err := w.events.Add(path)
	if errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("too many folders; watch fewer, or raise fs.inotify.max_user_watches: %w", err)
	} else if err != nil && name == w.top {
		return err
	}
	// The folder may have gone since it was seen, or have become a link out of the workspace.
	if resolved, _ := realpath.Resolve(path); err != nil || resolved != path {
		_ = w.events.Remove(path)
		return nil //nolint:nilerr // its parent's watch tells what became of it
	}
	if w.folders[name] = true; !w.recursive {
		return nil
	}
	if isNew {
		made, _ := w.readAll(w.root, name)
		for _, info := range made {
			w.tell(sandbox.Created, filepath.Join(name, info.Name()))
		}
	}
	// This listing looks at no file. If a link has led it astray, the check above drops what it finds.
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.IsDir() && !w.hides(filepath.Join(path, entry.Name())) {
			if err := w.add(filepath.Join(name, entry.Name()), isNew); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *watch) handle(event fsnotify.Event) error {
	name, err := filepath.Rel(w.workspace, event.Name)
	if err != nil || !filepath.IsLocal(name) || w.hides(event.Name) {
		return nil //nolint:nilerr // an event of a watch that was just removed has no name
	}
	switch {
	case event.Has(fsnotify.Create):
		w.tell(sandbox.Created, name)
		if info, err := w.root.Lstat(name); err == nil && info.IsDir() && w.recursive {
			return w.add(name, true)
		}
	case event.Has(fsnotify.Remove | fsnotify.Rename):
		if w.tell(sandbox.Removed, name); name == w.top {
			return errors.New("the folder was removed")
		}
		if w.folders[name] && event.Has(fsnotify.Rename) {
			w.dropUnder(name)
		}
		delete(w.folders, name)
	case event.Has(fsnotify.Write):
		w.tell(sandbox.Written, name)
	default:
		w.tell(sandbox.ModeChanged, name)
	}
	return nil
}

// dropUnder ends the watches in a folder that has moved, which would go on reporting their old paths.
func (w *watch) dropUnder(moved string) {
	for name := range w.folders {
		if name == moved || strings.HasPrefix(name, moved+string(filepath.Separator)) {
			_ = w.events.Remove(filepath.Join(w.workspace, name))
			delete(w.folders, name)
		}
	}
}

func (w *watch) tell(what sandbox.ChangeType, name string) {
	w.report(sandbox.Change{Type: what, Path: filepath.ToSlash(name)})
}
