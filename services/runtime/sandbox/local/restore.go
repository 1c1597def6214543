package local

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/reins-dev/reins/internal/rmtree"
)

// restoring is the folder in the workspace where a checkpoint is unpacked before it replaces anything.
const restoring = ".reins-restoring"

func (b *box) Restore(ctx context.Context, id string) error {
	if err := b.findCheckpoint(ctx, id); err != nil {
		return err
	}
	if b.checkApart() != nil {
		return errors.New("the workspace holds the home folder or Reins's own files, which a restore would remove")
	}
	return b.inWorkspace(ctx, "restore", ".", func(root *os.Root, _ string) error {
		// A checkpoint from the middle of a step may hold a git hook that has been disabled since.
		if err := b.guard.Begin(); err != nil {
			return err
		}
		defer b.guard.End()
		if err := rmtree.RemoveIn(root, restoring); err != nil {
			return err
		}
		folders, err := unpack(ctx, b.checkpoints().Path(id+".tar"), root)
		if err == nil {
			err = b.swapIn(root, folders)
		}
		return errors.Join(err, rmtree.RemoveIn(root, restoring))
	})
}

// unpack returns the folders, whose modes and times must wait until nothing more is put in them.
func unpack(ctx context.Context, path string, root *os.Root) (folders []*tar.Header, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := root.Mkdir(restoring, 0o700); err != nil {
		return nil, err
	}
	// A folder's entries mostly come together, so it stays open for them.
	var folder *os.Root
	var opened string
	closeFolder := func() {
		if folder != nil {
			folder.Close()
		}
	}
	defer closeFolder()
	for archive := tar.NewReader(bufio.NewReaderSize(file, bufferSize)); ctx.Err() == nil; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return folders, nil
		} else if err != nil {
			return nil, err
		}
		in, name := filepath.Split(filepath.Join(restoring, header.Name))
		if in != opened {
			closeFolder()
			if folder, err = openFolder(root, in); err != nil {
				return nil, withFileName(header.Name, err)
			}
			opened = in
		}
		switch header.Typeflag {
		case tar.TypeDir:
			folders, err = append(folders, header), folder.Mkdir(name, 0o700)
		case tar.TypeSymlink:
			err = folder.Symlink(header.Linkname, name)
		default:
			err = unpackFile(archive, folder, name, header)
		}
		if err != nil {
			return nil, withFileName(header.Name, err)
		}
	}
	return nil, ctx.Err()
}

func unpackFile(archive io.Reader, root *os.Root, name string, header *tar.Header) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// Unlike Copy, this sizes its buffer to the file.
	_, err = io.CopyN(struct{ io.Writer }{file}, archive, header.Size)
	return errors.Join(err, file.Close(), restoreTimeAndMode(root, name, header))
}

func restoreTimeAndMode(root *os.Root, name string, header *tar.Header) error {
	return errors.Join(root.Chtimes(name, header.ModTime, header.ModTime), root.Chmod(name, fs.FileMode(header.Mode).Perm()))
}

func (b *box) swapIn(root *os.Root, folders []*tar.Header) error {
	old, oldErr := b.readAll(root, ".")
	saved, savedErr := b.readAll(root, restoring)
	if err := errors.Join(oldErr, savedErr); err != nil {
		return err
	}
	var err error
	for _, info := range old {
		if info.Name() != restoring {
			err = errors.Join(err, rmtree.RemoveIn(root, info.Name()))
		}
	}
	for _, info := range saved {
		err = errors.Join(err, root.Rename(filepath.Join(restoring, info.Name()), info.Name()))
	}
	for _, folder := range slices.Backward(folders) {
		err = errors.Join(err, restoreTimeAndMode(root, folder.Name, folder))
	}
	return err
}
