package e2e

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// screen is what a command in the background has printed so far.
type screen struct {
	t        *testing.T
	command  *exec.Cmd
	keyboard *os.File
	drained  chan struct{}

	mu   sync.Mutex
	text strings.Builder
	seen int
}

func (s *screen) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(output)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// unattended starts a command with no terminal.
func unattended(t *testing.T, command *exec.Cmd) *screen {
	t.Helper()
	s := &screen{t: t, command: command, drained: make(chan struct{})}
	close(s.drained)
	command.Stdout, command.Stderr = s, s
	require.NoError(t, command.Start())
	return s
}

// atTerminal starts a command on a pseudo-terminal.
func atTerminal(t *testing.T, command *exec.Cmd) *screen {
	t.Helper()
	command.Env = append(command.Env, "NO_COLOR=1")
	keyboard, err := pty.StartWithSize(command, &pty.Winsize{Rows: 50, Cols: 200})
	require.NoError(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	s := &screen{t: t, command: command, keyboard: keyboard, drained: make(chan struct{})}
	go func() {
		defer close(s.drained)
		_, _ = io.Copy(s, keyboard)
	}()
	return s
}

// Expect waits for a pattern in what came after the last one, and returns its last group.
func (s *screen) Expect(pattern string) (found string) {
	s.t.Helper()
	expression := regexp.MustCompile(pattern)
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		rest := s.String()[s.seen:]
		at := expression.FindStringSubmatchIndex(rest)
		require.NotNil(t, at, "no %q in:\n%s", pattern, rest)
		found = rest[at[len(at)-2]:at[len(at)-1]]
		s.seen += at[1]
	}, patience/2, 5*time.Millisecond)
	return found
}

// PendingID waits for the words that say how to approve from another shell.
func (s *screen) PendingID() string {
	s.t.Helper()
	return s.Expect(`inbox approve (\w+)\s`)
}

func (s *screen) Type(keys string) {
	s.t.Helper()
	_, err := s.keyboard.WriteString(keys)
	require.NoError(s.t, err)
}

// Answer waits for the next approval prompt, and types a line.
func (s *screen) Answer(line string) {
	s.t.Helper()
	s.Expect(`Approve\?.*\[\?\] `)
	s.Type(line + "\n")
}

// Exits waits for the command to end with a status.
func (s *screen) Exits(status int) {
	s.t.Helper()
	_ = s.command.Wait()
	<-s.drained
	require.Equal(s.t, status, s.command.ProcessState.ExitCode(), s.String())
}
