//go:build linux && (amd64 || arm64)

package launcher

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A command may open the far end of a pseudo-terminal only while it holds the near end.

const terminalFolder = "/dev/pts/"

// openTerminalPeer stands in for the TIOCGPTPEER request.
func openTerminalPeer(c *call) error {
	index, err := c.describe(c.int(0), "tty-index")
	if err != nil {
		return err
	}
	return giveTerminal(c, index, c.int(2))
}

// openTerminalByName leaves to Landlock whatever is not the caller's own terminal.
func openTerminalByName(c *call, address uint64, flags int) error {
	path, _ := c.readPath(address) // the kernel reports a bad path
	name, isTerminal := strings.CutPrefix(path, terminalFolder)
	if !isTerminal {
		return errProceed
	}
	open, _ := os.ReadDir(c.proc("fd"))
	for _, entry := range open {
		fd, _ := strconv.Atoi(entry.Name())
		if index, err := c.describe(fd, "tty-index"); err == nil && strconv.Itoa(index) == name {
			return giveTerminal(c, index, flags)
		}
	}
	return errProceed
}

func giveTerminal(c *call, index, flags int) error {
	fd, err := unix.Open(terminalFolder+strconv.Itoa(index), flags&(unix.O_ACCMODE|unix.O_NONBLOCK)|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return c.give(fd, flags)
}
