package backup

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

const (
	maxDepth = 200
	// attempts is how often a file is read before it is reported as changing.
	attempts = 3
	// A file larger than hollowSize with data in under 1/hollowShare of it costs an agent nothing to make, and
	// would fill the disk of a restore.
	hollowSize, hollowShare = 1 << 30, 100
)

// inode names one version of a file. The number alone may pass to another file while the backup runs.
type inode struct {
	device, number uint64
	modified       int64
}

// packer writes an archive. An agent may swap any of its files for anything while it does, so each folder is
// opened as a root of its own, which no link can lead out of, and nothing is opened in a way that can block.
type packer struct {
	ctx     context.Context
	archive *tar.Writer
	warn    func(path, problem string)
	// linked holds the first name of each file that has several.
	linked map[inode]string
}

func (p *packer) write(header *tar.Header, content io.Reader) error {
	header.Format = tar.FormatPAX // It keeps exact times, which git and the check of its hooks compare.
	if err := p.archive.WriteHeader(header); err != nil || header.Size == 0 {
		return err
	}
	_, err := io.CopyN(p.archive, interruptible{p.ctx, content}, header.Size)
	return err
}

func describe(kind byte, path string, info fs.FileInfo) *tar.Header {
	return &tar.Header{Typeflag: kind, Name: path, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
}

// skip reports an entry that cannot be read. Only the machine's own trouble fails the backup, so that no agent can.
func (p *packer) skip(path string, err error) error {
	for _, trouble := range []error{syscall.EIO, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM} {
		if errors.Is(err, trouble) {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if !errors.Is(err, fs.ErrNotExist) {
		p.warn(path, "left out: "+err.Error())
	}
	return nil
}

func (p *packer) addFolder(folder *os.Root, path string) error {
	info, statErr := folder.Stat(".")
	entries, err := fs.ReadDir(folder.FS(), ".")
	if statErr != nil {
		err = statErr
	}
	if err != nil {
		return p.skip(path, err)
	}
	if err := p.write(describe(tar.TypeDir, path+"/", info), nil); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := p.add(folder, entry.Name(), path+"/"+entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

// add passes over sockets, FIFOs and devices, which hold no data.
func (p *packer) add(folder *os.Root, name, path string) error {
	if err := p.ctx.Err(); err != nil {
		return err
	}
	info, err := folder.Lstat(name)
	switch {
	case err != nil:
		return p.skip(path, err)
	case info.Mode().IsRegular():
		return p.addFile(folder, name, path)
	case info.Mode().Type() == fs.ModeSymlink:
		header := describe(tar.TypeSymlink, path, info)
		if header.Linkname, err = folder.Readlink(name); err != nil {
			return p.skip(path, err)
		}
		return p.write(header, nil)
	case !info.IsDir():
		return nil
	case strings.Count(path, "/") >= maxDepth:
		return p.skip(path, fmt.Errorf("it is more than %d folders deep", maxDepth))
	}
	// With the dot, a FIFO in the folder's place is refused and not waited on.
	inner, err := folder.OpenRoot(name + "/.")
	if err != nil {
		return p.skip(path, err)
	}
	defer inner.Close()
	if opened, err := inner.Stat("."); err == nil && !os.SameFile(info, opened) {
		return p.skip(path, errReplaced)
	}
	return p.addFolder(inner, path)
}

var errReplaced = errors.New("it was replaced while the backup ran")

// addFile adds a file again if it changed while it was read. Of entries with one name, the last counts.
func (p *packer) addFile(folder *os.Root, name, path string) error {
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return p.skip(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return p.skip(path, errReplaced)
	}
	id, shared, _ := storage(info)
	if first, known := p.linked[id]; known && shared {
		header := describe(tar.TypeLink, path, info)
		header.Linkname = first
		return p.write(header, nil)
	}
	for range attempts {
		if _, _, used := storage(info); info.Size() > hollowSize && used < info.Size()/hollowShare {
			return p.skip(path, fmt.Errorf("it claims %d bytes, and nearly all are holes", info.Size()))
		}
		header := describe(tar.TypeReg, path, info)
		header.Size = info.Size()
		if err := p.write(header, io.MultiReader(io.NewSectionReader(file, 0, info.Size()), zeros{})); err != nil {
			return err
		}
		if shared {
			p.linked[id] = path
		}
		before := info
		if info, err = file.Stat(); err != nil || info.Size() == before.Size() && info.ModTime().Equal(before.ModTime()) {
			return err
		}
	}
	p.warn(path, "it kept changing, so its copy may be a mix of versions")
	return nil
}

// zeros fills the entry of a file that has shrunk since its size was written.
type zeros struct{}

func (zeros) Read(into []byte) (int, error) {
	clear(into)
	return len(into), nil
}
