//go:build linux && (amd64 || arm64)

package launcher

import (
	"encoding/binary"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// Landlock does not cover a file's mode, owner or times. The broker opens the file that a call names,
// checks where that very file lies, and changes it through the descriptor, so nothing can be swapped in between.

// target is a file as the *at calls name it. Without a path it is dir itself.
type target struct {
	dir   int
	path  uint64
	flags int
}

func at(c *call, flags int) target { return target{c.int(0), c.Args[1], flags} }

func (b *broker) chmod(c *call, file target, modeArg int) error {
	return b.change(c, file, func(fd int) error {
		mode := uint32(c.Args[modeArg])
		if !isFolder(fd) {
			mode &^= setIDBits // such a program would lend Reins's user to anyone on the host
		}
		return unix.Chmod(ownFD(fd), mode)
	})
}

func (b *broker) chown(c *call, file target, ownerArg int) error {
	return b.change(c, file, func(fd int) error {
		return unix.Fchownat(fd, "", c.int(ownerArg), c.int(ownerArg+1), unix.AT_EMPTY_PATH)
	})
}

// touch sets a file's two times, which the call gives to the precision of unit.
func (b *broker) touch(c *call, file target, timesArg int, unit time.Duration) error {
	var times []unix.Timespec
	if address := c.Args[timesArg]; address != 0 {
		words := make([]int64, 4)
		if unit == time.Second {
			words = words[:2]
		}
		data, err := c.read(address, binary.Size(words))
		if err != nil {
			return err
		}
		if _, err := binary.Decode(data, binary.NativeEndian, words); err != nil {
			return unix.EFAULT
		}
		if unit == time.Second {
			words = []int64{words[0], 0, words[1], 0}
		}
		times = []unix.Timespec{{Sec: words[0], Nsec: words[1] * int64(unit)}, {Sec: words[2], Nsec: words[3] * int64(unit)}}
	}
	return b.change(c, file, func(fd int) error { return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH) })
}

func (b *broker) change(c *call, file target, apply func(fd int) error) (err error) {
	path := ""
	if file.path != 0 {
		if path, err = c.readPath(file.path); err != nil {
			return err
		}
		if path == "" && file.flags&unix.AT_EMPTY_PATH == 0 {
			return unix.ENOENT
		}
	} else if file.dir == unix.AT_FDCWD {
		return unix.EFAULT
	}
	fd, err := b.openWritable(c, file.dir, path, file.flags)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return apply(fd)
}

// openWritable finds a file as the caller would, and refuses one outside the writable folders.
func (b *broker) openWritable(c *call, dir int, path string, flags int) (int, error) {
	start := c.proc("cwd")
	if dir != unix.AT_FDCWD {
		start = c.proc("fd/%d", dir)
	}
	how := unix.O_PATH | unix.O_CLOEXEC
	if flags&unix.AT_SYMLINK_NOFOLLOW != 0 && path != "" {
		how |= unix.O_NOFOLLOW
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		path = c.proc("%s", rest)
	} else if path == "" {
		path = start
	}
	fd, err := unix.Open(realpath.From(start, path), how, 0)
	if err != nil {
		return 0, err
	}
	if place, err := os.Readlink(ownFD(fd)); err != nil || !realpath.Within(place, b.policy.Writable...) {
		unix.Close(fd)
		return 0, unix.EACCES
	}
	return fd, nil
}

func ownFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
