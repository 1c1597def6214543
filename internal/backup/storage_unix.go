//go:build unix

package backup

import (
	"io/fs"
	"syscall"
)

// storage says which file this is, whether it has other names, and how many bytes it takes on disk.
func storage(info fs.FileInfo) (id inode, shared bool, used int64) {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{uint64(stat.Dev), stat.Ino, info.ModTime().UnixNano()}, stat.Nlink > 1, stat.Blocks * 512 //nolint:unconvert // Dev's type varies by system.
}
