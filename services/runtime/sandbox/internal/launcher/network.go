//go:build linux && (amd64 || arm64)

package launcher

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// connectSeconds bounds the wait for a listener whose queue is full.
const connectSeconds = 30

// socket gives the caller a TCP socket tied to the loopback interface. Undoing that takes a capability,
// so even a listener on 0.0.0.0 is out of other machines' reach.
func socket(c *call) error {
	if protocol := c.int(2); protocol != 0 && protocol != unix.IPPROTO_TCP {
		return unix.EPROTONOSUPPORT
	}
	fd, err := loopbackSocket(c.int(0), c.int(1))
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return c.give(fd, c.int(1))
}

func loopbackSocket(family, kind int) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	if err := unix.BindToDevice(fd, "lo"); err != nil {
		unix.Close(fd)
		return 0, err
	}
	return fd, nil
}

func (b *broker) listen(c *call) error {
	inode, err := c.socketInode(c.int(0))
	if err != nil {
		return err
	}
	b.listening.Store(inode, true)
	return errProceed
}

func (c *call) socketInode(fd int) (string, error) {
	link, err := os.Readlink(c.proc("fd/%d", fd))
	if err != nil {
		return "", unix.EBADF
	}
	inode, isSocket := strings.CutPrefix(link, "socket:[")
	if !isSocket {
		return "", unix.ENOTSOCK
	}
	return strings.TrimSuffix(inode, "]"), nil
}

// connect dials its own copy of the address, and swaps the connected socket for the caller's.
func (b *broker) connect(c *call) error {
	if _, err := c.socketInode(c.int(0)); err != nil {
		return err
	}
	flags, err := c.describe(c.int(0), "flags")
	if err != nil {
		return err
	}
	size := c.int(2)
	if size < 2 || size > unix.SizeofSockaddrAny+16 {
		return unix.EINVAL
	}
	address, err := c.read(c.Args[1], size)
	if err != nil || len(address) < size {
		return unix.EFAULT
	}
	adopt := func(fd int) error {
		if err := unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0); err != nil {
			return err
		}
		return c.replace(c.int(0), fd, flags)
	}
	// A slow listener must not hold up the command's other calls.
	go func() { c.answer(b.dial(c, address, adopt)) }()
	return errAnswered
}

func (b *broker) dial(c *call, raw []byte, adopt func(fd int) error) error {
	switch family := binary.NativeEndian.Uint16(raw); {
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(raw[2:], []byte{0})
		return b.dialUnix(c, string(path), adopt)
	case family == unix.AF_INET && len(raw) >= 8:
		return b.dialTCP(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:]), adopt)
	case family == unix.AF_INET6 && len(raw) >= 24:
		return b.dialTCP(netip.AddrFrom16([16]byte(raw[8:])), binary.BigEndian.Uint16(raw[2:]), adopt)
	}
	return unix.EAFNOSUPPORT
}

func (b *broker) dialTCP(ip netip.Addr, port uint16, adopt func(fd int) error) error {
	family, address := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: int(port)})
	if ip.Is4() {
		family, address = unix.AF_INET, &unix.SockaddrInet4{Addr: ip.As4(), Port: int(port)}
	}
	switch ip = ip.Unmap(); {
	case ip == netip.IPv4Unspecified():
		ip = netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case ip == netip.IPv6Unspecified():
		ip = netip.IPv6Loopback()
	case !ip.IsLoopback():
		return unix.EACCES
	}
	if to := netip.AddrPortFrom(ip, port); !slices.Contains(b.policy.Reachable, to) && !b.ownsListener(to) {
		return unix.ECONNREFUSED // what a program that waits for its own server to start expects
	}
	fd, err := loopbackSocket(family, unix.SOCK_STREAM)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// Options set before connect stay behind on the old socket. This is the one that programs would miss.
	if err := errors.Join(unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1), connectWithin(fd, address)); err != nil {
		return err
	}
	return adopt(fd)
}

// ownsListener reports whether the command listens at an address, and nobody else could take the connection.
func (b *broker) ownsListener(to netip.AddrPort) bool {
	owned := false
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		for inode, local := range listeners(table) {
			// A socket on [::] may or may not take IPv4, so the command's own proves nothing when another's is there too.
			wildcard := local.Addr() == netip.IPv6Unspecified() || local.Addr() == netip.IPv4Unspecified() && to.Addr().Is4()
			if local.Port() != to.Port() || !wildcard && local.Addr() != to.Addr() {
				continue
			}
			if _, owned = b.listening.Load(inode); !owned {
				return false
			}
		}
	}
	return owned
}

// listeners returns the listening sockets of one of the kernel's tables, by inode.
func listeners(table string) map[string]netip.AddrPort {
	const addressField, stateField, inodeField, listenState = 1, 3, 9, "0A"
	file, err := os.Open(table)
	if err != nil {
		return nil // the kernel has no IPv6
	}
	defer file.Close()
	found := map[string]netip.AddrPort{}
	lines := bufio.NewScanner(file)
	lines.Scan() // the heading
	for lines.Scan() {
		fields := strings.Fields(lines.Text())
		if len(fields) <= inodeField || fields[stateField] != listenState {
			break // listeners come first
		}
		var words []byte
		var port uint16
		if _, err := fmt.Sscanf(fields[addressField], "%x:%x", &words, &port); err != nil {
			continue
		}
		for word := range slices.Chunk(words, 4) {
			slices.Reverse(word)
		}
		ip, _ := netip.AddrFromSlice(words)
		found[fields[inodeField]] = netip.AddrPortFrom(ip.Unmap(), port)
	}
	return found
}

// dialUnix reaches only a socket that lies in a writable folder and that one of the command's processes serves.
func (b *broker) dialUnix(c *call, path string, adopt func(fd int) error) error {
	if path == "" {
		return unix.EACCES // an abstract name
	}
	file, err := b.openWritable(c, unix.AT_FDCWD, path, 0)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := connectWithin(fd, &unix.SockaddrUnix{Name: ownFD(file)}); err != nil {
		return err
	}
	if peer, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED); err != nil || !isDescendant(int(peer.Pid)) {
		return unix.EACCES
	}
	return adopt(fd)
}

func connectWithin(fd int, address unix.Sockaddr) error {
	limit := func(seconds int64) error {
		return unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_SNDTIMEO, &unix.Timeval{Sec: seconds})
	}
	if err := limit(connectSeconds); err != nil {
		return err
	}
	for {
		switch err := unix.Connect(fd, address); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EINPROGRESS), errors.Is(err, unix.EALREADY):
			return unix.ETIMEDOUT
		case err != nil:
			return err
		default:
			return limit(0)
		}
	}
}
