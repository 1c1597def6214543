package local

import (
	"archive/tar"
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const bufferSize = 256 << 10

// checkpoints holds ID.tar for each checkpoint and, once that is whole, ID.json.
func (b *box) checkpoints() datadir.Dir { return datadir.Dir(filepath.Join(b.kept, "checkpoints")) }

func (b *box) Checkpoint(ctx context.Context, comment string) (sandbox.Checkpoint, error) {
	made, dir := sandbox.Checkpoint{ID: ids.New("c"), Comment: comment, Created: time.Now()}, b.checkpoints()
	return made, b.inWorkspace(ctx, "checkpoint", ".", func(root *os.Root, _ string) error {
		if err := os.MkdirAll(dir.Path(), 0o700); err != nil {
			return err
		}
		file, err := os.Create(dir.Path(made.ID + ".tar"))
		if err != nil {
			return err
		}
		buffer := bufio.NewWriterSize(file, bufferSize)
		archive := tar.NewWriter(buffer)
		if err = b.pack(ctx, archive, root, "."); err == nil {
			err = errors.Join(archive.Close(), buffer.Flush(), file.Sync())
		}
		if err = errors.Join(err, file.Close()); err != nil {
			return errors.Join(err, os.Remove(file.Name()))
		}
		label, _ := json.Marshal(made)
		return dir.Write(made.ID+".json", string(label))
	})
}

// pack leaves out sockets and FIFOs, which hold nothing. path leads from the workspace to a folder in parent.
func (b *box) pack(ctx context.Context, archive *tar.Writer, parent *os.Root, path string) error {
	folder, err := openFolder(parent, filepath.Base(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	entries, err := b.readFolder(folder, "", math.MaxInt)
	if err := errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	for _, info := range entries {
		name := filepath.Join(path, info.Name())
		header := &tar.Header{Name: filepath.ToSlash(name), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatGNU}
		switch {
		case name == restoring:
		case info.IsDir():
			header.Typeflag = tar.TypeDir
			if err = archive.WriteHeader(header); err == nil {
				err = b.pack(ctx, archive, folder, name)
			}
		case info.Mode()&fs.ModeSymlink != 0:
			header.Typeflag = tar.TypeSymlink
			if header.Linkname, err = folder.Readlink(info.Name()); err == nil {
				err = archive.WriteHeader(header)
			}
		case info.Mode().IsRegular():
			err = packFile(archive, folder, info.Name(), header)
		}
		if err != nil {
			return withFileName(name, err)
		}
	}
	return nil
}

// withFileName keeps the file's name in an error, which inWorkspace would replace with the workspace's.
func withFileName(name string, err error) error { return fmt.Errorf("%s: %s", name, err.Error()) }

func packFile(archive *tar.Writer, folder *os.Root, name string, header *tar.Header) error {
	file, size, err := openRegular(folder, name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Typeflag, header.Size = tar.TypeReg, size
	if err = archive.WriteHeader(header); err == nil {
		_, err = io.CopyN(archive, file, size)
	}
	return err
}

func (b *box) Checkpoints(context.Context) (all []sandbox.Checkpoint, _ error) {
	files, err := os.ReadDir(b.checkpoints().Path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if !strings.HasSuffix(file.Name(), ".json") {
			continue
		}
		var found sandbox.Checkpoint
		label, err := b.checkpoints().Read(file.Name())
		if errors.Is(err, fs.ErrNotExist) { // It has just been deleted.
			continue
		}
		if err := errors.Join(err, json.Unmarshal([]byte(label), &found)); err != nil {
			return nil, err
		}
		all = append(all, found)
	}
	slices.SortFunc(all, func(a, b sandbox.Checkpoint) int { return a.Created.Compare(b.Created) })
	return all, nil
}

// findCheckpoint comes before an id is put in a path.
func (b *box) findCheckpoint(ctx context.Context, id string) error {
	known, err := b.Checkpoints(ctx)
	if err == nil && !slices.ContainsFunc(known, func(c sandbox.Checkpoint) bool { return c.ID == id }) {
		return fmt.Errorf("checkpoint %q: %w", id, fs.ErrNotExist)
	}
	return err
}

// DeleteCheckpoint removes the label last, so that it can be repeated after a crash.
func (b *box) DeleteCheckpoint(ctx context.Context, id string) error {
	if err := b.findCheckpoint(ctx, id); err != nil {
		return err
	}
	if err := os.RemoveAll(b.checkpoints().Path(id + ".tar")); err != nil {
		return err
	}
	return os.Remove(b.checkpoints().Path(id + ".json"))
}
