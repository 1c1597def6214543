package launcher

import (
	"os/exec"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Start runs a job in a job object, whose processes end when its handle closes.
func Start(job Job, streams Streams) (*Process, error) {
	if job.Policy != nil {
		return nil, CanConfine()
	}
	object, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	process := newProcess(sync.OnceFunc(func() { _ = windows.CloseHandle(object) }))
	cmd := &exec.Cmd{Path: job.Path, Args: job.Args, Dir: job.Dir, Env: job.Env}
	if err := streams.start(cmd); err != nil {
		process.Kill()
		return nil, err
	}
	handle, err := enrol(object, cmd.Process.Pid)
	go process.collect(cmd)
	if err != nil {
		_ = cmd.Process.Kill()
		process.Kill()
		return nil, err
	}
	go func() {
		_, _ = windows.WaitForSingleObject(handle, windows.INFINITE)
		_ = windows.CloseHandle(handle)
		process.Kill()
		close(process.gone)
	}()
	return process, nil
}

func enrol(object windows.Handle, pid int) (windows.Handle, error) {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(object, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return 0, err
	}
	handle, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE|windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return 0, err
	}
	if err := windows.AssignProcessToJobObject(object, handle); err != nil {
		_ = windows.CloseHandle(handle)
		return 0, err
	}
	return handle, nil
}
