package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/reins-dev/reins/internal/testenv/pod"
)

// TestOtherUsers runs this package's tests again as an ordinary user: once as the machine is,
// and once as in a pod, where a seccomp filter also rules out user namespaces.
func TestOtherUsers(t *testing.T) {
	needConfinement(t)
	for name, prefix := range map[string][]string{"ordinary user": nil, "under RuntimeDefault": {"--act", "pod"}} {
		t.Run(name, func(t *testing.T) {
			dir, err := os.MkdirTemp("", "reins")
			require.NoError(t, err)
			t.Cleanup(func() { os.RemoveAll(dir) })
			binary, err := os.ReadFile("/proc/self/exe")
			require.NoError(t, err)
			cmd := exec.CommandContext(t.Context(), put(t, filepath.Join(dir, "test"), string(binary)),
				append(prefix, "-test.v", "-test.skip=TestOtherUsers|TestGoBuilds")...)
			cmd.Dir = dir
			cmd.Env = []string{"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + filepath.Join(dir, "home"), "TMPDIR=" + dir, "GORACE=atexit_sleep_ms=0"}
			if os.Getuid() == 0 {
				const nobody = 65534
				require.NoError(t, os.Chown(dir, nobody, nobody))
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			output, err := cmd.CombinedOutput()
			require.NoError(t, err, "%s", output)
			require.Contains(t, string(output), "--- PASS: TestSystemCalls")
		})
	}
}

// enterPod starts the tests again as in a pod.
func enterPod(args []string) error { return pod.Exec(slices.Concat(os.Args[:1], args)) }

func withoutLandlock(t *testing.T, work func()) {
	done := make(chan error)
	go func() {
		err := pod.FilterThread(unix.SYS_LANDLOCK_CREATE_RULESET)
		work()
		done <- err
	}()
	require.NoError(t, <-done)
}
