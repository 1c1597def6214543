package launcher

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// executable names the running program even after its file is replaced.
func executable() (string, error) { return "/proc/self/exe", nil }

// takeCharge makes orphans the launcher's children, and keeps inherited descriptors from the command.
func takeCharge() error {
	if err := mountOwnProc(); err != nil {
		return err
	}
	open, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return err
	}
	for _, entry := range open {
		if fd, _ := strconv.Atoi(entry.Name()); fd > unix.Stderr {
			unix.CloseOnExec(fd)
		}
	}
	return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// killChildren is free of races over ids: a child keeps its id until the caller reaps it.
// A child's group lies in a session that the command or a descendant made, so it holds no stranger.
func killChildren(command int) {
	killGroup(command)
	self := os.Getpid()
	for _, pid := range allProcesses() {
		if parentOf(pid) == self {
			if group, err := unix.Getpgid(pid); err == nil && group != self {
				killGroup(group)
			}
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}
