//go:build !linux

package child

import "os"

// pipe returns our end and the program's end of a one-way stream; ours is opened with flag.
func pipe(_ string, flag int) (ours, theirs *os.File, err error) {
	reader, writer, err := os.Pipe()
	if flag == os.O_RDONLY {
		return reader, writer, err
	}
	return writer, reader, err
}
