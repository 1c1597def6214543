// Package rmtree removes folders that an agent has filled.
package rmtree

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// Remove removes a path and all under it, read-only folders included. It follows no link.
func Remove(path string) error {
	parent, err := os.OpenRoot(filepath.Dir(path))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer parent.Close()
	return RemoveIn(parent, filepath.Base(path))
}

// RemoveIn is Remove for a name inside root.
func RemoveIn(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	unlock(root, name)
	return root.RemoveAll(name)
}

// unlock leaves its failures for the removal to report. It avoids fs.WalkDir, which refuses names that are not UTF-8.
func unlock(root *os.Root, name string) {
	if info, err := root.Lstat(name); err != nil || !info.IsDir() || root.Chmod(name, 0o700) != nil {
		return
	}
	folder, err := root.Open(name)
	if err != nil {
		return
	}
	names, _ := folder.Readdirnames(-1)
	folder.Close()
	for _, inner := range names {
		unlock(root, filepath.Join(name, inner))
	}
}
