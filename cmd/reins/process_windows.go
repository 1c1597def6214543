package main

import (
	"fmt"
	"syscall"

	"golang.org/x/sys/windows"
)

func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP}
}

func stopCommand(pid int) string { return fmt.Sprintf("taskkill /f /pid %d", pid) }

// inForeground is always true, since the console sends Ctrl-C to every process on it.
func inForeground() bool { return true }
