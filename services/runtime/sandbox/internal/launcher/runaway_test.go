//go:build linux && (amd64 || arm64)

package launcher

import (
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
)

func TestAProcessThatSpawnsIsNotCountedTwice(t *testing.T) {
	// The child stops between vfork and exec, at a pipe that nobody writes to.
	const script = `import os, sys
held = b"x" * (64 << 20)
os.mkfifo(sys.argv[1])
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, sys.argv[1], os.O_RDONLY, 0)])`
	python := exec.CommandContext(t.Context(), testenv.Program(t, "python3", "apt-get install python3"), "-c", script, filepath.Join(t.TempDir(), "pipe"))
	python.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, python.Start())
	defer func() {
		killGroup(python.Process.Pid)
		_ = python.Wait()
	}()
	m := meter{Limits: Limits{Memory: 112 * mebibyte, Tasks: 100}}
	require.Eventually(t, func() bool {
		return sumOfFields(m.descendants(), "smaps_rollup", "Pss_Anon") > m.Limits.Memory>>10
	}, time.Minute, 10*time.Millisecond)

	for range spawningLooks {
		require.Empty(t, m.excess())
	}
	require.Contains(t, m.excess(), "memory", "a process that never execs must count in the end")
}
