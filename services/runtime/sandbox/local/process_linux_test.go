package local_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// daemonScript leaves an orphan in a session of its own. Each of its processes holds the output open.
const daemonScript = `sleep 600 & (setsid sh -c 'trap "" TERM HUP; sleep 600 & echo up; wait' &); `

// watchOutput returns a pipe for daemonScript, and a check that every process that holds it ends.
func watchOutput(t *testing.T) (output *os.File, awaitUp, awaitEnd func()) {
	reader, output, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { reader.Close() })
	require.NoError(t, reader.SetDeadline(time.Now().Add(time.Minute)))
	lines := bufio.NewReader(reader)
	return output, func() {
			output.Close()
			line, err := lines.ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, "up\n", line)
		}, func() {
			_, err := io.ReadAll(lines)
			require.NoError(t, err, "a process outlived its command")
		}
}

func TestEveryProcessEnds(t *testing.T) {
	for _, unconfined := range []bool{false, true} {
		for _, how := range []string{"exit", "kill", "cancel", "close"} {
			t.Run(fmt.Sprint(how, " unconfined=", unconfined), func(t *testing.T) {
				spec := newSpec(t)
				spec.Unconfined = unconfined
				box := open(t, spec)
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				input, feed := io.Pipe()
				defer feed.Close()
				output, awaitUp, awaitEnd := watchOutput(t)
				command := script(daemonScript + "read code; exit $code")
				command.Stdin, command.Stdout = input, output
				process, err := box.Start(ctx, command)
				require.NoError(t, err)
				awaitUp()

				want := 137
				switch how {
				case "exit":
					want = 3
					fmt.Fprintln(feed, want)
				case "kill":
					process.Kill()
				case "cancel":
					cancel()
				case "close":
					require.NoError(t, box.Close())
					_, err := box.Start(ctx, command)
					require.ErrorContains(t, err, "closed")
				}
				awaitEnd()
				code, err := process.Wait()
				require.NoError(t, err)
				require.Equal(t, want, code)
			})
		}
		t.Run(fmt.Sprint("server killed unconfined=", unconfined), func(t *testing.T) {
			needConfinement(t)
			args := acting(t, "serve", tempDir(t), tempDir(t), strconv.FormatBool(unconfined)).Args
			server := exec.CommandContext(t.Context(), args[0], args[1:]...)
			output, awaitUp, awaitEnd := watchOutput(t)
			server.Stdout = output
			require.NoError(t, server.Start())
			awaitUp()
			require.NoError(t, server.Process.Kill())
			require.Error(t, server.Wait())
			awaitEnd()
		})
	}
}

func TestStreamsAndArguments(t *testing.T) {
	box := open(t, newSpec(t))
	command := script(`printf '%s|' "$@"; cat; ls /proc/$$/fd`, "a b", "$HOME", "", "\xff")
	command.Stdin = strings.NewReader("input|")
	require.Equal(t, "a b|$HOME||\xff|input|0\n1\n2", succeed(t, box, command))
}

func TestStartRefuses(t *testing.T) {
	box := open(t, newSpec(t))
	for want, command := range map[string]sandbox.Command{
		"is empty":           {},
		"not found":          {Args: []string{"no-such-program"}},
		"NUL":                {Args: []string{"echo", "\x00"}},
		"does not exist":     {Args: []string{"true"}, Dir: "absent"},
		"NAME=value":         {Args: []string{"true"}, Env: []string{"X"}},
		"writable path":      {Args: []string{"true"}, Writable: []string{"/"}},
		"argument list too ": {Args: []string{"true", strings.Repeat("x", 1<<20)}},
	} {
		_, err := box.Start(t.Context(), command)
		require.ErrorContains(t, err, want)
	}
}

// BenchmarkCommand times a whole step: start, wait and the check of git's files.
func BenchmarkCommand(b *testing.B) {
	box := open(b, newSpec(b))
	succeed(b, box, script("git init -q"))
	for b.Loop() {
		succeed(b, box, sandbox.Command{Args: []string{"true"}})
		box.Notices()
	}
}
