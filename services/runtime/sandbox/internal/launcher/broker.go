//go:build linux && (amd64 || arm64)

package launcher

import (
	"errors"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A handler judges one referred call. Its error is the call's result, unless it is one of the two below.
type handler func(*call) error

var (
	// errProceed lets the kernel run the call. Another thread can rewrite the caller's memory first,
	// so a handler returns it only when safety does not rest on what it read there.
	errProceed = errors.New("proceed")
	// errAnswered says that the handler has answered, or will.
	errAnswered = errors.New("answered")
)

// broker carries out, on a command's behalf, the calls that a filter cannot judge from registers alone.
type broker struct {
	policy   Policy
	listener int
	// always handles calls that are referred whatever their arguments, and sometimes those with rules of their own.
	always, sometimes map[uint32]handler
	// listening holds the inodes of the sockets that the command has listened on.
	listening sync.Map
	// unbound holds a copy of each new TCP socket, until the command binds or connects it.
	unbound []heldSocket
}

func newBroker(policy Policy) *broker {
	b := &broker{policy: policy}
	b.always = map[uint32]handler{
		unix.SYS_CONNECT:   b.connect,
		unix.SYS_BIND:      b.bind,
		unix.SYS_LISTEN:    b.listen,
		unix.SYS_FCHMOD:    func(c *call) error { return b.chmod(c, target{dir: c.int(0)}, 1) },
		unix.SYS_FCHMODAT:  func(c *call) error { return b.chmod(c, at(c, 0), 2) },
		unix.SYS_FCHMODAT2: func(c *call) error { return b.chmod(c, at(c, c.int(3)), 2) },
		unix.SYS_FCHOWN:    func(c *call) error { return b.chown(c, target{dir: c.int(0)}, 1) },
		unix.SYS_FCHOWNAT:  func(c *call) error { return b.chown(c, at(c, c.int(4)), 2) },
		unix.SYS_UTIMENSAT: func(c *call) error { return b.touch(c, at(c, c.int(3)), 2, time.Nanosecond) },
	}
	b.sometimes = map[uint32]handler{
		unix.SYS_SOCKET:      b.socket,
		unix.SYS_IOCTL:       openTerminalPeer,
		unix.SYS_OPENAT:      func(c *call) error { return openTerminalByName(c, c.Args[1], c.int(2)) },
		unix.SYS_SETPRIORITY: onOwnProcess(1),
		unix.SYS_IOPRIO_SET:  onOwnProcess(1),
	}
	for _, number := range callsOnProcess() {
		b.sometimes[number] = onOwnProcess(0)
	}
	b.addLegacyHandlers()
	return b
}

// serve needs a thread of its own, which it leaves with no more privilege than the command has.
// Once it returns, referred calls fail.
func (b *broker) serve() error {
	defer unix.Close(b.listener)
	if err := dropPrivileges(); err != nil {
		return err
	}
	for {
		c := &call{listener: b.listener}
		err := c.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&c.notification))
		if errors.Is(err, unix.ENOENT) { // the caller was interrupted, or was the last process
			if b.deserted() {
				return nil
			}
			continue
		} else if err != nil {
			return err
		}
		handle, ok := b.always[c.Number]
		if !ok {
			handle = b.sometimes[c.Number]
		}
		c.answer(handle(c))
	}
}

func (b *broker) deserted() bool {
	state := []unix.PollFd{{Fd: int32(b.listener)}}
	_, err := unix.Poll(state, 0)
	return err == nil && state[0].Revents&unix.POLLHUP != 0
}

func onOwnProcess(arg int) handler {
	return func(c *call) error {
		if pid := c.int(arg); pid != 0 && !isDescendant(pid) {
			return unix.EPERM
		}
		return errProceed
	}
}

func isDescendant(pid int) bool {
	for self := os.Getpid(); pid > 0; {
		if pid = parentOf(pid); pid == self {
			return true
		}
	}
	return false
}
