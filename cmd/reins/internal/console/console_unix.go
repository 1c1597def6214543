//go:build unix

package console

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const defaultEditor = "vi"

// readable uses select, since poll does not work on macOS's terminals.
func readable(within time.Duration) (bool, error) {
	var stdin unix.FdSet
	stdin.Set(unix.Stdin)
	timeout := unix.NsecToTimeval(within.Nanoseconds())
	n, err := unix.Select(unix.Stdin+1, &stdin, nil, nil, &timeout)
	if errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return n > 0, err
}

// Discard drops all that has been typed and not read, including an unfinished line.
func Discard() error {
	// Only in raw mode can an unfinished line be read.
	cooked, err := term.MakeRaw(unix.Stdin)
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(unix.Stdin, cooked) }()
	for {
		if ready, err := readable(0); err != nil || !ready {
			return err
		}
		if _, err := os.Stdin.Read(make([]byte, 4096)); err != nil {
			return err
		}
	}
}

// editorCommand goes through the shell, since the setting may hold arguments.
func editorCommand(editor, path string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", editor+` "$1"`, editor, path)
}
