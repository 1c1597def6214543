//go:build linux && (amd64 || arm64)

package launcher

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// CanConfine says why this system cannot enforce a Policy, or returns nil.
func CanConfine() error {
	if err := checkLandlock(landlockVersion()); err != nil {
		return err
	}
	scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope") // absent without Yama
	if level := strings.TrimSpace(string(scope)); level > "1" {
		return fmt.Errorf("kernel.yama.ptrace_scope is %s, and checking a command's system calls needs 0 or 1", level)
	}
	return nil
}

// gate holds the command back until the launcher writes a line to descriptor 3.
const gate = `read -r _ <&3 && exec "$@" 3<&-`

// spawnConfined confines one thread and forks from it, which saves starting this program a second time.
// That thread is within the command's reach while it lives, so the command waits until it is gone.
func spawnConfined(job Job) (int, error) {
	held, release, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer held.Close()
	defer release.Close()
	job.Path, job.Args = "/bin/sh", append([]string{"sh", "-c", gate, "sh", job.Path}, job.Args[1:]...)

	var pid, thread int
	broker := newBroker(*job.Policy)
	err = <-onOwnThread(func() (err error) {
		thread = unix.Gettid()
		if err := errors.Join(dropPrivileges(), restrictFiles(*job.Policy)); err != nil {
			return err
		}
		if broker.listener, err = installFilter(broker.rules()); err != nil {
			return err
		}
		pid, err = spawn(job, held.Fd())
		return err
	})
	if err != nil {
		return 0, err
	}
	demote(pid)
	for unix.Tgkill(os.Getpid(), thread, 0) == nil {
		time.Sleep(20 * time.Microsecond)
	}
	onOwnThread(broker.serve)
	_, err = release.WriteString("\n")
	return pid, err
}

// onOwnThread runs work on a thread that ends with it.
func onOwnThread(work func() error) <-chan error {
	result := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			result <- work()
			return
		}
		// The main thread never ends. Holding it sends the work to another.
		defer runtime.UnlockOSThread()
		result <- <-onOwnThread(work)
	}()
	return result
}

// dropPrivileges leaves the calling thread no capability, and no way to gain one by exec, even as root.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("set no_new_privs", err)
	}
	var none [2]unix.CapUserData
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	return os.NewSyscallError("drop capabilities", unix.Capset(&header, &none[0]))
}
