package local_test

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/launcher"
)

func TestACommandSeesNoOtherProcessWhereNamespacesAreAllowed(t *testing.T) {
	box := open(t, newSpec(t))
	if exec.CommandContext(t.Context(), "unshare", "-Urpf", "--mount-proc", "true").Run() != nil {
		t.Skip("this system allows no namespaces")
	}
	require.True(t, launcher.Separates())
	shown := succeed(t, box, script(`for file in /proc/[0-9]*/cmdline; do tr '\0' ' ' < $file | cut -c -40; done`))
	require.Regexp(t, `^reins --sandbox-launcher \n\S*sh -ec for file .*$`, shown)
	require.Equal(t, strconv.Itoa(os.Geteuid()), succeed(t, box, script("id -u")))
}

func TestACommandYieldsToTheServer(t *testing.T) {
	box := open(t, newSpec(t))
	own, err := unix.Getpriority(unix.PRIO_PROCESS, 0)
	require.NoError(t, err)
	require.Equal(t, strconv.Itoa(min(20-own+5, 19))+"\n1000", succeed(t, box, script("nice; cat /proc/self/oom_score_adj")))
	denied(t, box, script("echo 0 > /proc/self/oom_score_adj"))
}

func TestARunawayIsEnded(t *testing.T) {
	needConfinement(t)
	var disk unix.Statfs_t
	require.NoError(t, unix.Statfs(os.TempDir(), &disk))
	// Every disk counts as nearly full.
	limits := launcher.Limits{Memory: 16 << 20, Tasks: 12, FreeDisk: 1 << 62, FreeShare: 1}
	for text, want := range map[string]string{
		`for i in $(seq 12); do (setsid sleep 600 &); done; sleep 600`:                      "more than 12 processes",
		`(head -c 24M /dev/zero; sleep 600) | tail`:                                         "more than 16 MiB of memory",
		`for i in $(seq 600); do head -c 2M /dev/zero > $i; sleep 0.1; rm $i; done; exit 1`: "nearly full",
		`(echo a > file; sleep 0.4) | tail`:                                                 "",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			if want == "nearly full" && disk.Type == unix.TMPFS_MAGIC {
				t.Skip("the temporary folder is on no disk")
			}
			dir := tempDir(t)
			var output strings.Builder
			process, err := launcher.Start(launcher.Job{
				Path: "/bin/sh", Args: []string{"sh", "-c", text}, Dir: dir, Env: []string{"PATH=/usr/bin:/bin"},
				Policy: &launcher.Policy{Readable: []string{"/usr", "/bin", "/lib", "/lib64"}, Writable: []string{dir}, Limits: limits},
			}, launcher.Streams{Stderr: &output})
			require.NoError(t, err)
			t.Cleanup(process.Kill)
			code, err := process.Wait()
			require.NoError(t, err)
			require.Contains(t, output.String(), want)
			require.Equal(t, want != "", code == 137, output.String())
		})
	}
}

func TestTheLimitsFitTheMachine(t *testing.T) {
	var machine unix.Sysinfo_t
	require.NoError(t, unix.Sysinfo(&machine))
	limits := launcher.HostLimits()
	require.Positive(t, limits.Memory)
	require.Less(t, uint64(limits.Memory), machine.Totalram*uint64(machine.Unit))
	require.Positive(t, limits.Tasks)
}
