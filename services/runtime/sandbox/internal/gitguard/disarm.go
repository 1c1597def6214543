package gitguard

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

const asideSuffix = ".reins-disabled-"

// disarm keeps a changed file from running code, and returns what it did and what the file now is. It deletes
// nothing, because the change may be the user's own. It acts through root, so a swapped link leads nowhere.
func (g *Guard) disarm(root *os.Root, name string, before, after file) (string, file, error) {
	switch after.Kind {
	case hook:
		if after.Mode&0o111 != 0 {
			after.Mode &^= 0o111
			return "It is no longer executable; review it, then restore that with chmod +x.", after, root.Chmod(name, after.Mode)
		}
	case config:
		if safe := g.disableNewSettings(filepath.Join(g.workspace, name), before.Content, after.Content); safe != after.Content {
			after.Content = safe
			return fmt.Sprintf("New settings that could run code are commented out with %q.", disabledMark), after, replace(root, name, safe)
		}
	case pointer:
		if !realpath.Within(after.Content, g.workspace) {
			return setAside(root, name, "It leads out of the workspace")
		}
	case opaque:
		if info, err := root.Lstat(name); err == nil && !info.IsDir() {
			return setAside(root, name, "It cannot be examined")
		}
		return "It cannot be read, so it may hide git hooks or config.", after, nil
	}
	return "", after, nil
}

func setAside(root *os.Root, name, reason string) (string, file, error) {
	aside := asideName(name)
	return fmt.Sprintf("%s, so it was renamed to %q.", reason, aside), file{}, root.Rename(name, aside)
}

func asideName(name string) string { return name + asideSuffix + rand.Text()[:8] }

// replace writes a new file, since the old one may be read-only or still open in the sandbox.
func replace(root *os.Root, name, content string) error {
	mode := fs.FileMode(0o600)
	if info, err := root.Lstat(name); err == nil {
		mode = info.Mode().Perm()
	}
	draft := asideName(name)
	if err := root.WriteFile(draft, []byte(content), mode); err != nil {
		return err
	}
	return root.Rename(draft, name)
}
