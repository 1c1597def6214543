//go:build linux && (amd64 || arm64)

package launcher

import (
	"bytes"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// connectSeconds bounds the wait for a listener whose queue is full.
const connectSeconds = 30

// connect dials its own copy of the address, and swaps the connected socket for the caller's.
func (b *broker) connect(c *call) error {
	inode, err := c.socketInode(c.int(0))
	if err != nil {
		return err
	}
	flags, err := c.describe(c.int(0), "flags")
	if err != nil {
		return err
	}
	address, err := c.readAddress()
	if err != nil {
		return err
	}
	b.release(inode)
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

// readAddress copies the address that connect or bind was given.
func (c *call) readAddress() ([]byte, error) {
	const smallest, largest = 2, 128
	size := c.int(2)
	if size < smallest || size > largest {
		return nil, unix.EINVAL
	}
	address, err := c.read(c.Args[1], size)
	if err != nil || len(address) < size {
		return nil, unix.EFAULT
	}
	return address, nil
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
