package backup

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/datadir"
)

// unpacker fills a folder from an archive. It writes only into folders that it has made, and so through no link.
type unpacker struct {
	root *os.Root
	// kinds holds the tar type of each path that has been made.
	kinds   map[string]byte
	folders []*tar.Header
}

// unpack has checked the whole archive when it returns nil.
func unpack(ctx context.Context, from io.Reader, into string) (manifest Manifest, err error) {
	content, err := gzip.NewReader(interruptible{ctx, from})
	if err != nil {
		return manifest, damaged(err)
	}
	archive := tar.NewReader(content)
	if manifest, err = readManifest(archive); err != nil {
		return manifest, err
	}
	root, err := os.OpenRoot(into)
	if err != nil {
		return manifest, err
	}
	defer root.Close()
	u := &unpacker{root: root, kinds: map[string]byte{}}
	for header, err := archive.Next(); !errors.Is(err, io.EOF); header, err = archive.Next() {
		if err == nil {
			err = u.add(header, archive)
		}
		if err != nil {
			return manifest, damaged(err)
		}
	}
	// The checksum is at the very end.
	if _, err := io.Copy(io.Discard, content); err != nil {
		return manifest, damaged(err)
	}
	for _, name := range required() {
		if u.kinds[name] != tar.TypeReg {
			return manifest, damaged(fmt.Errorf("it lacks %s", name))
		}
	}
	return manifest, u.closeFolders()
}

// damaged blames the archive for an error, unless a file system or an interrupt caused it.
func damaged(err error) error {
	_, ofPath := errors.AsType[*fs.PathError](err)
	_, ofLink := errors.AsType[*os.LinkError](err)
	if ofPath || ofLink || errors.Is(err, context.Canceled) {
		return err
	}
	return fmt.Errorf("it is cut short, damaged or not a backup of Reins: %w", err)
}

func readManifest(archive *tar.Reader) (manifest Manifest, err error) {
	header, err := archive.Next()
	if err != nil {
		return manifest, damaged(err)
	}
	if header.Name != manifestFile {
		return manifest, damaged(fmt.Errorf("it does not begin with %s", manifestFile))
	}
	if err := json.NewDecoder(io.LimitReader(archive, 1<<16)).Decode(&manifest); err != nil {
		return manifest, damaged(err)
	}
	if manifest.Format != format {
		return manifest, fmt.Errorf("it has format %d, and this Reins reads only format %d", manifest.Format, format)
	}
	return manifest, nil
}

func (u *unpacker) belongs(name string, kind byte) bool {
	switch earlier, made := u.kinds[name]; {
	case !filepath.IsLocal(name) || path.Clean(name) != name, made && (earlier != tar.TypeReg || kind != tar.TypeReg):
		return false
	case name == agentsFolder:
		return kind == tar.TypeDir
	case path.Dir(name) == ".":
		return kind == tar.TypeReg && slices.Contains(append(required(), secrets()...), name)
	}
	return u.kinds[path.Dir(name)] == tar.TypeDir
}

func (u *unpacker) add(header *tar.Header, content io.Reader) error {
	header.Name = strings.TrimSuffix(header.Name, "/")
	name, kind := header.Name, header.Typeflag
	if !u.belongs(name, kind) {
		return fmt.Errorf("%q does not belong in it", name)
	}
	u.kinds[name] = kind
	switch {
	case kind == tar.TypeReg:
		return u.addFile(header, content)
	case kind == tar.TypeDir:
		u.folders = append(u.folders, header)
		return u.root.Mkdir(name, 0o700)
	case kind == tar.TypeSymlink:
		return u.root.Symlink(header.Linkname, name)
	case kind == tar.TypeLink && u.kinds[header.Linkname] == tar.TypeReg && strings.HasPrefix(header.Linkname, agentsFolder+"/"):
		return u.root.Link(header.Linkname, name)
	}
	return fmt.Errorf("%q is not a file, a folder or a link among the agents' files", name)
}

func (u *unpacker) addFile(header *tar.Header, content io.Reader) error {
	// An earlier version may be there, read-only.
	if err := u.root.Remove(header.Name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := u.root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := io.Copy(file, content); err != nil {
		return err
	}
	return errors.Join(u.stamp(header), file.Sync(), file.Close())
}

// closeFolders comes last, and goes from the inside out, since a folder's mode may forbid filling it.
func (u *unpacker) closeFolders() error {
	for _, header := range slices.Backward(u.folders) {
		datadir.SyncDir(filepath.Join(u.root.Name(), header.Name))
		if err := u.stamp(header); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) stamp(header *tar.Header) error {
	return errors.Join(u.root.Chtimes(header.Name, header.ModTime, header.ModTime), u.root.Chmod(header.Name, fs.FileMode(header.Mode).Perm()))
}
