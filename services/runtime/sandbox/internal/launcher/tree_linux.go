package launcher

import (
	"bytes"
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
	entries, _ := os.ReadDir("/proc") // takeCharge has read it
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && parentOf(pid) == self {
			if group, err := unix.Getpgid(pid); err == nil && group != self {
				killGroup(group)
			}
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
}

// parentOf returns 0 for a process that is gone.
func parentOf(pid int) int { return statField(pid, 1) }

// statField counts from the first field after the name, which may hold anything.
func statField(pid, index int) int {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if len(fields) <= index {
		return 0
	}
	number, _ := strconv.Atoi(string(fields[index]))
	return number
}
