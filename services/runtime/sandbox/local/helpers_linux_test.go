package local_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/internal/launcher"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

func TestMain(m *testing.M) {
	local.Main()
	if len(os.Args) > 2 && os.Args[1] == "--act" {
		if err := act(os.Args[2], os.Args[3:]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// acting is a command in which the test binary plays one of the parts in act.
func acting(tb testing.TB, part string, args ...string) sandbox.Command {
	self, err := os.Executable()
	require.NoError(tb, err)
	return sandbox.Command{
		Args: append([]string{self, "--act", part}, args...), Readable: []string{self}, Env: []string{"GORACE=atexit_sleep_ms=0"},
	}
}

func tempDir(tb testing.TB) string {
	dir, err := filepath.EvalSymlinks(tb.TempDir())
	require.NoError(tb, err)
	return dir
}

// newSpec places the state folder inside a hidden data folder, as the runtime does.
func newSpec(tb testing.TB) sandbox.Spec {
	data := tempDir(tb)
	return sandbox.Spec{Workspace: tempDir(tb), StateDir: filepath.Join(data, "agent"), Hidden: []string{data}}
}

func needConfinement(tb testing.TB) {
	if err := launcher.CanConfine(); err != nil {
		testenv.Missing(tb, "%v", err)
	}
}

func open(tb testing.TB, spec sandbox.Spec) sandbox.Sandbox {
	tb.Helper()
	if !spec.Unconfined {
		needConfinement(tb)
	}
	box, err := local.Open(spec)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, box.Close()) })
	return box
}

func run(tb testing.TB, box sandbox.Sandbox, command sandbox.Command) (output string, code int) {
	tb.Helper()
	var buffer strings.Builder
	command.Stdout, command.Stderr = &buffer, &buffer
	process, err := box.Start(tb.Context(), command)
	require.NoError(tb, err)
	code, err = process.Wait()
	require.NoError(tb, err)
	return strings.TrimSpace(buffer.String()), code
}

func script(text string, args ...string) sandbox.Command {
	return sandbox.Command{Args: append([]string{"sh", "-ec", text, "sh"}, args...)}
}

func succeed(tb testing.TB, box sandbox.Sandbox, command sandbox.Command) string {
	tb.Helper()
	output, code := run(tb, box, command)
	require.Zero(tb, code, "%q printed: %s", command.Args, output)
	return output
}

func denied(tb testing.TB, box sandbox.Sandbox, command sandbox.Command) {
	tb.Helper()
	output, code := run(tb, box, command)
	require.NotZero(tb, code, "%q printed: %s", command.Args, output)
	require.Regexp(tb, "(?i)permission denied|not permitted|cross-device", output, "%q", command.Args)
}

func put(tb testing.TB, path, content string) string {
	tb.Helper()
	require.NoError(tb, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(tb, os.WriteFile(path, []byte(content), 0o755))
	return path
}
