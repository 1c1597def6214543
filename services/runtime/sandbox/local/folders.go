package local

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// ListFiles reads the names of the whole folder, and looks only at the files that it returns.
func (b *box) ListFiles(ctx context.Context, path, after string, most int) (files []sandbox.File, err error) {
	err = b.inWorkspace(ctx, "list", path, func(root *os.Root, name string) error {
		folder, err := openFolder(root, name)
		if err != nil {
			return err
		}
		defer folder.Close()
		entries, err := b.readFolder(folder, after, most)
		for _, info := range entries {
			files = append(files, sandbox.File{Name: info.Name(), Mode: info.Mode(), Size: info.Size(), Modified: info.ModTime()})
		}
		return err
	})
	return files, err
}

// openFolder saves each use of an entry the way down to it. The dot keeps it from waiting for the other end of a FIFO.
func openFolder(root *os.Root, name string) (*os.Root, error) {
	return root.OpenRoot(name + string(filepath.Separator) + ".")
}

// readFolder returns, by name, a folder's first entries that come after one and are not hidden.
func (b *box) readFolder(folder *os.Root, after string, most int) (entries []fs.FileInfo, _ error) {
	listing, err := folder.Open(".")
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	names, err := listing.Readdirnames(-1)
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after })
	for slices.Sort(names); len(names) > 0 && len(entries) < most; names = names[1:] {
		if b.hides(filepath.Join(folder.Name(), names[0])) {
			continue
		}
		if info, err := folder.Lstat(names[0]); err == nil {
			entries = append(entries, info)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return entries, err
		}
	}
	return entries, err
}

func (b *box) readAll(root *os.Root, name string) ([]fs.FileInfo, error) {
	folder, err := openFolder(root, name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return b.readFolder(folder, "", math.MaxInt)
}
