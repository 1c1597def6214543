package child

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// pipe returns our end and the program's end of a one-way stream; ours is opened with flag.
//
// It is a named pipe in a folder that the sandbox cannot reach, for two reasons. A command could reopen a
// nameless pipe through /proc and answer the requests itself. And the program's end is open both ways, so it
// sees no end of input when Reins dies, which Codex would record as the user declining what was pending.
func pipe(folder string, flag int) (ours, theirs *os.File, err error) {
	path := filepath.Join(folder, "pipe-"+rand.Text())
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	defer os.Remove(path)
	// os.OpenFile would make the program's end non-blocking.
	descriptor, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	theirs = os.NewFile(uintptr(descriptor), path)
	if ours, err = os.OpenFile(path, flag, 0); err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return ours, theirs, nil
}
