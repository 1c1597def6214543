package gitguard

import (
	"slices"

	"golang.org/x/sys/unix"
)

// stamps knows, by device, whether the kernel itself keeps the time of a folder's last change. On a network's or a
// virtual machine's shared folder that time may be stale, and on FAT it can be set.
type stamps map[uint64]bool

func (known stamps) of(path string) stamp {
	var info unix.Stat_t
	if unix.Lstat(path, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFDIR {
		return stamp{}
	}
	kept, asked := known[info.Dev]
	if !asked {
		var system unix.Statfs_t
		kept = unix.Statfs(path, &system) == nil && slices.Contains([]uint32{
			unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC,
		}, uint32(system.Type))
		known[info.Dev] = kept
	}
	if !kept {
		return stamp{}
	}
	return stamp{info.Dev, info.Ino, info.Ctim.Nano()}
}
