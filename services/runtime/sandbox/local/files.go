package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

var (
	errOutside    = fmt.Errorf("outside the workspace: %w", fs.ErrPermission)
	errHidden     = fmt.Errorf("hidden from agents: %w", fs.ErrPermission)
	errNotRegular = errors.New("not a regular file")
)

func (b *box) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	var content []byte
	err := b.inWorkspace(ctx, "read", path, func(root *os.Root, name string) error {
		file, size, err := openRegular(root, name, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer file.Close()
		if size <= limit {
			buffer := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
			// One byte more than the limit shows a file that has grown since.
			if size, err = buffer.ReadFrom(io.LimitReader(file, max(limit, limit+1))); size <= limit {
				content = buffer.Bytes()
				return err
			}
		}
		return fmt.Errorf("larger than the limit of %d bytes", limit)
	})
	return content, err
}

func (b *box) WriteFile(ctx context.Context, path string, content []byte) error {
	return b.inWorkspace(ctx, "write", path, func(root *os.Root, name string) error {
		if err := b.guard.BeginWrite(filepath.Join(b.workspace, name)); err != nil {
			return err
		}
		defer b.guard.End()
		if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return err
		}
		file, _, err := openRegular(root, name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		_, err = file.Write(content)
		return errors.Join(err, file.Close())
	})
}

// inWorkspace resolves a path in order to judge it. The os.Root keeps it inside even if a link changes meanwhile.
func (b *box) inWorkspace(ctx context.Context, verb, path string, use func(root *os.Root, name string) error) (err error) {
	if err := b.enter(ctx); err != nil {
		return err
	}
	defer b.busy.Done()
	defer func() {
		if inner, ok := errors.AsType[*fs.PathError](err); ok {
			err = inner.Err
		}
		if err != nil {
			err = &fs.PathError{Op: verb, Path: path, Err: err}
		}
	}()
	const longestPath = 4096
	if len(path) > longestPath {
		path = path[:longestPath] + "…"
		return syscall.ENAMETOOLONG
	}
	resolved, _ := realpath.Resolve(realpath.From(b.workspace, path))
	if !realpath.Within(resolved, b.workspace) {
		return errOutside
	}
	if b.hides(resolved) {
		return errHidden
	}
	name, err := filepath.Rel(b.workspace, resolved)
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(b.workspace)
	if err != nil {
		return err
	}
	defer root.Close()
	return use(root, name)
}

// hides matters to an unconfined sandbox only, since no other has anything hidden inside its workspace.
func (b *box) hides(path string) bool {
	return slices.ContainsFunc(append([]string{b.state}, b.hidden...), func(hidden string) bool {
		return realpath.Within(hidden, b.workspace) && realpath.Within(strings.ToLower(path), strings.ToLower(hidden))
	})
}

// openRegular does not wait for the other end of a FIFO.
func openRegular(root *os.Root, name string, flags int) (*os.File, int64, error) {
	file, err := root.OpenFile(name, flags|syscall.O_NONBLOCK, 0o644)
	if err != nil {
		return nil, 0, err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, 0, errNotRegular
	}
	return file, info.Size(), nil
}
