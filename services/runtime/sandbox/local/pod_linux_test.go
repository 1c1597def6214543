package local_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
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

// enterPod starts the tests under a filter that refuses what container runtimes' default profile
// refuses to a process without capabilities.
func enterPod(args []string) error {
	refused := []uint32{
		unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_MOUNT_SETATTR,
		unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_PROCESS_MADVISE, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
		unix.SYS_MBIND, unix.SYS_GET_MEMPOLICY, unix.SYS_SET_MEMPOLICY, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
		unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_REBOOT, unix.SYS_ACCT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_VHANGUP,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
	}
	if err := filterThread(refused...); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWUSER); err != unix.EPERM {
		return os.NewSyscallError("the filter did not refuse unshare", unix.EINVAL)
	}
	return syscall.Exec(os.Args[0], slices.Concat(os.Args[:1], args), os.Environ())
}

// filterThread refuses the given calls and new namespaces to the calling goroutine, whose thread ends with it.
func filterThread(refused ...uint32) error {
	const load, equal, anyOf = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JSET
	const namespaces = 0x7e020000
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	code := []unix.SockFilter{{Code: load}, {Code: equal, K: unix.SYS_CLONE3, Jf: 1}, fail(unix.ENOSYS)}
	for _, call := range refused {
		code = append(code, unix.SockFilter{Code: equal, K: call, Jf: 1}, fail(unix.EPERM))
	}
	code = append(code,
		unix.SockFilter{Code: equal, K: unix.SYS_CLONE, Jf: 3},
		unix.SockFilter{Code: load, K: 16}, unix.SockFilter{Code: anyOf, K: namespaces, Jf: 1}, fail(unix.EPERM),
		unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})

	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func withoutLandlock(t *testing.T, work func()) {
	done := make(chan error)
	go func() {
		err := filterThread(unix.SYS_LANDLOCK_CREATE_RULESET)
		work()
		done <- err
	}()
	require.NoError(t, <-done)
}
