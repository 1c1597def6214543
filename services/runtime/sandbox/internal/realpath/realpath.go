// Package realpath tells where a path really leads.
package realpath

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	separator = string(filepath.Separator)
	maxLinks  = 40 // the kernel gives up here too
)

// Resolve follows every symbolic link in an absolute path, whose end need not exist.
// It also returns the links that it followed, since whoever can change one chooses the result.
func Resolve(path string) (resolved string, links []string) {
	resolved, rest := split(path)
	for len(rest) > 0 {
		next := filepath.Join(resolved, rest[0])
		rest = rest[1:]
		target, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			resolved = next
			continue
		}
		links = append(links, next)
		top, names := split(target)
		if filepath.IsAbs(target) {
			resolved = top
		}
		rest = append(names, rest...)
	}
	return resolved, links
}

func split(path string) (top string, names []string) {
	volume := filepath.VolumeName(path)
	return volume + separator, strings.Split(filepath.FromSlash(path[len(volume):]), separator)
}

// From places a relative path in dir. It keeps "..", which means something else after a link.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return dir + separator + path
}

// Within reports whether a resolved path is one of the folders or lies below one.
func Within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, separator)+separator)
	})
}
