// Package pod puts a process under the limits of a container in a "restricted" Kubernetes pod.
package pod

import (
	"errors"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Exec replaces this process with a program that runs under the RuntimeDefault filter.
func Exec(args []string) error {
	if err := FilterThread(refused()...); err != nil {
		return err
	}
	// Without the filter this call would succeed, and do nothing.
	if err := unix.Unshare(0); !errors.Is(err, unix.EPERM) {
		return errors.New("the filter did not refuse unshare")
	}
	return syscall.Exec(args[0], args, os.Environ())
}

// refused lists every call up to mseal that the allow list of containerd or of Moby lacks, for a process with
// no capabilities. It adds personality, of which they allow a few uses.
func refused() []uint32 {
	calls := []uint32{
		unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOVE_MOUNT, unix.SYS_OPEN_TREE, unix.SYS_MOUNT_SETATTR,
		unix.SYS_PIDFD_GETFD, unix.SYS_KCMP, unix.SYS_PROCESS_MADVISE, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_FANOTIFY_INIT,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
		unix.SYS_MBIND, unix.SYS_GET_MEMPOLICY, unix.SYS_SET_MEMPOLICY, unix.SYS_SET_MEMPOLICY_HOME_NODE, unix.SYS_MIGRATE_PAGES, unix.SYS_MOVE_PAGES,
		unix.SYS_SETHOSTNAME, unix.SYS_SETDOMAINNAME, unix.SYS_REBOOT, unix.SYS_ACCT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_VHANGUP,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD, unix.SYS_SETTIMEOFDAY, unix.SYS_CLOCK_SETTIME,
		unix.SYS_LSM_GET_SELF_ATTR, unix.SYS_LSM_SET_SELF_ATTR, unix.SYS_LSM_LIST_MODULES, unix.SYS_LOOKUP_DCOOKIE, unix.SYS_NFSSERVCTL,
		unix.SYS_PERSONALITY,
	}
	switch runtime.GOARCH {
	case "amd64": // Port I/O, kexec_file_load, uprobe, and relics that no other architecture has names for.
		calls = append(calls, 172, 173, 320, 336, 134, 136, 139, 156, 174, 177, 178, 181, 182, 183, 184, 185, 236)
	case "arm64": // kexec_file_load.
		calls = append(calls, 294)
	}
	return calls
}

// FilterThread refuses to the calling goroutine, whose thread ends with it, the given calls, those newer than
// mseal, new namespaces, and sockets of unusual families.
func FilterThread(refused ...uint32) error {
	const load, equal, above, anyOf = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGT, unix.BPF_JMP | unix.BPF_JSET
	const firstArgument, namespaces = 16, 0x7e020000
	fail := func(errno unix.Errno) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(errno)}
	}
	allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	code := []unix.SockFilter{
		{Code: load},
		{Code: above, K: unix.SYS_MSEAL, Jf: 1}, fail(unix.EPERM),
		{Code: equal, K: unix.SYS_CLONE3, Jf: 1}, fail(unix.ENOSYS),

		{Code: equal, K: unix.SYS_CLONE, Jf: 4}, {Code: load, K: firstArgument},
		{Code: anyOf, K: namespaces, Jf: 1}, fail(unix.EPERM), allow,

		{Code: equal, K: unix.SYS_SOCKET, Jf: 7}, {Code: load, K: firstArgument},
		{Code: equal, K: unix.AF_UNIX, Jt: 4}, {Code: equal, K: unix.AF_INET, Jt: 3}, {Code: equal, K: unix.AF_INET6, Jt: 2},
		{Code: equal, K: unix.AF_NETLINK, Jt: 1}, fail(unix.EPERM), allow,
	}
	for _, call := range refused {
		code = append(code, unix.SockFilter{Code: equal, K: call, Jf: 1}, fail(unix.EPERM))
	}
	code = append(code, allow)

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
