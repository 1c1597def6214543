//go:build linux && (amd64 || arm64)

package launcher

import (
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// Landlock cannot open a command's own part of /proc without opening everyone's command line. So where the system
// allows it, the launcher is the first process of a PID namespace, with a /proc of its own. The kernel then also
// ends the command if the launcher is killed.

// canSeparate is tried once, since a container or a security module may refuse any of the steps.
var canSeparate = sync.OnceValue(func() bool {
	self, _ := executable()
	trial := &exec.Cmd{Path: self, Args: []string{"reins", trialFlag}, Env: launcherEnv(), SysProcAttr: inNamespaces()}
	return trial.Run() == nil
})

// Separates reports whether a confined command sees no process but its own and its launcher.
func Separates() bool { return canSeparate() }

func inNamespaces() *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS}
	if user, group := os.Geteuid(), os.Getegid(); user != 0 {
		attr.Cloneflags |= unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: user, HostID: user, Size: 1}}
		attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: group, HostID: group, Size: 1}}
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN}
	}
	return attr
}

// mountOwnProc does nothing in a launcher that has no namespaces.
func mountOwnProc() error {
	if os.Getpid() != 1 {
		return nil
	}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
		return os.NewSyscallError("keep mounts from spreading", err)
	}
	return os.NewSyscallError("mount /proc", unix.Mount("proc", "/proc", "proc", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, ""))
}
