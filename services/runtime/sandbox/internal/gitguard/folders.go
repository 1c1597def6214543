package gitguard

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// settling is how old a folder's last change must be for the next to get another time, on the coarsest file system.
const settling = 2 * time.Second

// folder is what a scan learned from listing one. The next scan lists it again only if its stamp has changed.
type folder struct {
	path string
	// stamp is zero if it cannot vouch for the listing.
	stamp                    stamp
	isCheckout, isRepository bool
	inner                    []*folder
}

// stamp changes with a folder's entries and its mode. Unlike the time of modification, no command can set it back.
type stamp struct {
	device, inode uint64
	changed       int64
}

// walk visits every folder, since git enters a repository at any depth and under any name.
func (s *scan) walk(f *folder) {
	if now := s.stamps.of(f.path); now != f.stamp || now == (stamp{}) {
		s.relist(f, now)
	}
	if f.isCheckout {
		s.checkout(f.path)
	}
	if f.isRepository {
		s.repository(f.path, f.path)
	}
	for _, inner := range f.inner {
		s.walk(inner)
	}
}

// relist takes a stamp from before the listing, so that a change in between shows next time.
func (s *scan) relist(f *folder, now stamp) {
	entries, whole := s.list(f.path)
	if f.stamp = now; !whole || s.began.Sub(time.Unix(0, now.changed)) < settling {
		f.stamp = stamp{}
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.EqualFold(e.Name(), name) })
	}
	f.isCheckout, f.isRepository = has(".git"), has("HEAD") && (has("objects") || has("commondir"))
	known := f.inner
	f.inner = nil
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		inner := &folder{path: filepath.Join(f.path, entry.Name())}
		if i, found := slices.BinarySearchFunc(known, inner, func(a, b *folder) int { return strings.Compare(a.path, b.path) }); found {
			inner = known[i]
		}
		f.inner = append(f.inner, inner)
	}
}
