//go:build linux && (amd64 || arm64)

package launcher

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxUnbound bounds the copies of sockets that a command made and may have closed unused.
const maxUnbound = 256

type heldSocket struct {
	inode string
	fd    int
}

// socket gives the caller a TCP socket tied to the loopback interface. Undoing that takes a capability,
// so even a listener on 0.0.0.0 is out of other machines' reach.
func (b *broker) socket(c *call) error {
	if protocol := c.int(2); protocol != 0 && protocol != unix.IPPROTO_TCP {
		return unix.EPROTONOSUPPORT
	}
	fd, err := loopbackSocket(c.int(0), c.int(1))
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		unix.Close(fd)
		return err
	}
	if len(b.unbound) == maxUnbound {
		b.release(b.unbound[0].inode)
	}
	b.unbound = append(b.unbound, heldSocket{strconv.FormatUint(stat.Ino, 10), fd})
	return c.give(fd, c.int(1))
}

// release closes the broker's copy of a socket, which would keep it open after the command has closed it.
func (b *broker) release(inode string) {
	if i := b.findUnbound(inode); i >= 0 {
		unix.Close(b.unbound[i].fd)
		b.unbound = slices.Delete(b.unbound, i, i+1)
	}
}

func (b *broker) findUnbound(inode string) int {
	return slices.IndexFunc(b.unbound, func(held heldSocket) bool { return held.inode == inode })
}

// bind refuses a port that another program listens on at any address. Otherwise a command could take
// [::1] beside a server on 127.0.0.1, and be sent what clients mean for "localhost".
func (b *broker) bind(c *call) error {
	inode, err := c.socketInode(c.int(0))
	if err != nil {
		return err
	}
	i := b.findUnbound(inode)
	if i < 0 {
		return errProceed // Landlock refuses a TCP socket, and judges a Unix socket by its path
	}
	address, err := c.readAddress()
	if err != nil {
		return err
	} else if len(address) < unix.SizeofSockaddrInet4 {
		return unix.EINVAL
	}
	if port := binary.BigEndian.Uint16(address[2:]); port != 0 {
		if _, foreign := b.whoListens(func(local netip.AddrPort) bool { return local.Port() == port }); foreign {
			return unix.EADDRINUSE
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_BIND, uintptr(b.unbound[i].fd), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address))); errno != 0 {
		return errno
	}
	b.release(inode)
	return nil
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
	b.release(inode)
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

// ownsListener reports whether the command listens at an address, and nobody else could take the connection.
func (b *broker) ownsListener(to netip.AddrPort) bool {
	own, foreign := b.whoListens(func(local netip.AddrPort) bool {
		wildcard := local.Addr() == netip.IPv6Unspecified() || local.Addr() == netip.IPv4Unspecified() && to.Addr().Is4()
		return local == to || wildcard && local.Port() == to.Port()
	})
	return own && !foreign
}

// whoListens reports whether the command, and whether anyone else, listens at a matching address.
func (b *broker) whoListens(matches func(netip.AddrPort) bool) (own, foreign bool) {
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		for inode, local := range listeners(table) {
			if matches(local) {
				_, ours := b.listening.Load(inode)
				own, foreign = own || ours, foreign || !ours
			}
		}
	}
	return own, foreign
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
