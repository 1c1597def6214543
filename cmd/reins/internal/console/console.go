// Package console reads a person's answers from the terminal. It reads only while it is asked to, so that a wait can
// be called off and an editor can have the keyboard.
package console

import (
	"context"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

// glance is how often a wait for the keyboard checks whether it was called off.
const glance = 50 * time.Millisecond

// Attended reports whether a person can both read standard output and type.
func Attended() bool {
	return term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
}

// ReadLine waits for a line, and returns it without the white space around it.
func ReadLine(ctx context.Context) (string, error) {
	var line []byte
	for ctx.Err() == nil {
		ready, err := readable(glance)
		if err != nil {
			return "", err
		}
		if !ready {
			continue
		}
		var chunk [4096]byte
		n, err := os.Stdin.Read(chunk[:])
		if err != nil {
			return "", err
		}
		if line = append(line, chunk[:n]...); strings.HasSuffix(string(line), "\n") {
			return strings.TrimSpace(string(line)), nil
		}
	}
	return "", ctx.Err()
}
