//go:build linux && (amd64 || arm64)

package launcher

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is struct seccomp_notif.
type notification struct {
	ID     uint64
	Thread uint32
	_      uint32
	Number uint32
	_      uint32
	_      uint64
	Args   [6]uint64
}

// call is a system call whose thread waits for an answer. It is examined through /proc,
// because container runtimes' default filters forbid pidfd_getfd.
type call struct {
	notification
	listener int
}

func (c *call) int(arg int) int { return int(int32(c.Args[arg])) }

func (c *call) proc(format string, args ...any) string {
	return fmt.Sprintf("/proc/%d/", c.Thread) + fmt.Sprintf(format, args...)
}

func (c *call) ioctl(request uintptr, arg unsafe.Pointer) error {
	for {
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), request, uintptr(arg)); errno != unix.EINTR {
			return asError(errno)
		}
	}
}

// read copies up to size bytes of the caller's memory, stopping at an unmapped page.
func (c *call) read(address uint64, size int) ([]byte, error) {
	memory, err := unix.Open(c.proc("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(memory)
	// While the call still waits, the thread's id cannot have passed to a stranger.
	if err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&c.ID)); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	n, err := unix.Pread(memory, data, int64(address))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data[:n], nil
}

func (c *call) readPath(address uint64) (string, error) {
	data, err := c.read(address, unix.PathMax)
	if err != nil {
		return "", err
	}
	path, _, ended := bytes.Cut(data, []byte{0})
	if !ended {
		return "", unix.ENAMETOOLONG
	}
	return string(path), nil
}

// describe returns a number from the kernel's description of one of the caller's descriptors.
func (c *call) describe(fd int, field string) (int, error) {
	info, err := os.ReadFile(c.proc("fdinfo/%d", fd))
	if err != nil {
		return 0, unix.EBADF
	}
	for line := range strings.Lines(string(info)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			number, err := strconv.ParseInt(strings.TrimSpace(value), 0, 0)
			return int(number), err
		}
	}
	return 0, unix.EINVAL
}

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	id                        uint64
	flags, source, as, asFlag uint32
}

// give answers the call with a copy of fd.
func (c *call) give(fd, openFlags int) error {
	// SECCOMP_ADDFD_FLAG_SEND would save a step, but a signal to this thread midway leaves the call answered with 0.
	request := addFD{id: c.ID, source: uint32(fd), asFlag: uint32(openFlags & unix.O_CLOEXEC)}
	for {
		given, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(c.listener), unix.SECCOMP_IOCTL_NOTIF_ADDFD, uintptr(unsafe.Pointer(&request)))
		if errno == 0 {
			c.send(response{value: int64(given)})
			return errAnswered
		} else if errno != unix.EINTR {
			return errno
		}
	}
}

// replace puts a copy of fd in the place of the caller's descriptor old.
func (c *call) replace(old, fd, openFlags int) error {
	return c.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&addFD{
		id: c.ID, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, source: uint32(fd), as: uint32(old), asFlag: uint32(openFlags & unix.O_CLOEXEC),
	}))
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

func (c *call) answer(result error) {
	switch {
	case errors.Is(result, errAnswered):
	case errors.Is(result, errProceed):
		c.send(response{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
	case result == nil:
		c.send(response{})
	default:
		errno := unix.EPERM
		errors.As(result, &errno)
		c.send(response{errno: -int32(errno)})
	}
}

func (c *call) send(r response) {
	r.id = c.ID
	_ = c.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // fails only if the caller was killed
}
