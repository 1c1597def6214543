//go:build linux && (amd64 || arm64)

package launcher

import (
	"maps"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	socketTypeMask = 0xf
	setIDBits      = unix.S_ISUID | unix.S_ISGID
	newNamespaces  = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWNET | unix.CLONE_NEWPID |
		unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP
)

// rules close what Landlock leaves open. Calls that need a capability need no rule.
func (b *broker) rules() []rule {
	rules := slices.Concat(socketRules(), ioctlRules(), processRules(), fileRules(), legacyRules())
	for _, call := range []uint32{
		// These would get past the other rules, since a filter cannot see their arguments.
		unix.SYS_IO_URING_SETUP, unix.SYS_IO_URING_ENTER, unix.SYS_IO_URING_REGISTER, unix.SYS_CLONE3, unix.SYS_OPENAT2,
		// These reach what the user's other processes share.
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL, unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
		// These show or stress the kernel, and no build needs them.
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG, unix.SYS_FANOTIFY_INIT, unix.SYS_SETNS,
	} {
		rules = append(rules, fail(call, unix.ENOSYS))
	}
	for _, call := range slices.Sorted(maps.Keys(b.always)) {
		rules = append(rules, refer(call))
	}
	return rules
}

// socketRules leave only sockets that must connect before they send, and netlink for listing interfaces.
func socketRules() []rule {
	stream, packets := masked(1, socketTypeMask, unix.SOCK_STREAM), masked(1, socketTypeMask, unix.SOCK_SEQPACKET)
	return []rule{
		refer(unix.SYS_SOCKET, is(0, unix.AF_INET), stream),
		refer(unix.SYS_SOCKET, is(0, unix.AF_INET6), stream),
		allow(unix.SYS_SOCKET, is(0, unix.AF_UNIX), stream),
		allow(unix.SYS_SOCKET, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
		fail(unix.SYS_SOCKET, unix.EACCES),
		allow(unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), stream),
		allow(unix.SYS_SOCKETPAIR, is(0, unix.AF_UNIX), packets),
		fail(unix.SYS_SOCKETPAIR, unix.EACCES),
		// TCP Fast Open connects without a call to connect.
		fail(unix.SYS_SENDTO, unix.EOPNOTSUPP, hasAny(3, unix.MSG_FASTOPEN)),
		fail(unix.SYS_SENDMSG, unix.EOPNOTSUPP, hasAny(2, unix.MSG_FASTOPEN)),
		fail(unix.SYS_SENDMMSG, unix.EOPNOTSUPP, hasAny(3, unix.MSG_FASTOPEN)),
	}
}

// ioctlRules leave out the file systems' requests, several of which change a file that is open only for reading.
func ioctlRules() []rule {
	const family, terminals, sockets = 0xff00, 'T' << 8, 0x89 << 8
	return []rule{
		fail(unix.SYS_IOCTL, unix.EPERM, is(1, unix.TIOCSTI)),
		fail(unix.SYS_IOCTL, unix.EPERM, is(1, unix.TIOCLINUX)),
		fail(unix.SYS_IOCTL, unix.EPERM, is(1, unix.TIOCSETD)),
		refer(unix.SYS_IOCTL, is(1, unix.TIOCGPTPEER)),
		allow(unix.SYS_IOCTL, masked(1, family, terminals)),
		allow(unix.SYS_IOCTL, masked(1, family, sockets)),
		allow(unix.SYS_IOCTL, is(1, unix.FICLONE)),
		allow(unix.SYS_IOCTL, is(1, unix.FS_IOC_GETFLAGS)),
		fail(unix.SYS_IOCTL, unix.ENOTTY),
	}
}

func processRules() []rule {
	const ioprioProcess = 1
	rules := []rule{
		fail(unix.SYS_CLONE, unix.EPERM, hasAny(0, newNamespaces)),
		fail(unix.SYS_UNSHARE, unix.EPERM, hasAny(0, newNamespaces)),
		fail(unix.SYS_SECCOMP, unix.EPERM, hasAny(1, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)),
		// The broker could not read an undumpable process, so this succeeds and does nothing.
		fail(unix.SYS_PRCTL, 0, is(0, unix.PR_SET_DUMPABLE)),
		refer(unix.SYS_SETPRIORITY, is(0, unix.PRIO_PROCESS)),
		fail(unix.SYS_SETPRIORITY, unix.EPERM),
		refer(unix.SYS_IOPRIO_SET, is(0, ioprioProcess)),
		fail(unix.SYS_IOPRIO_SET, unix.EPERM),
	}
	for _, call := range callsOnProcess() {
		rules = append(rules, refer(call, hasAny(0, ^uint32(0))))
	}
	return rules
}

// callsOnProcess could starve any process of the same user. Their first argument is its id, or 0 for the caller.
func callsOnProcess() []uint32 {
	return []uint32{unix.SYS_PRLIMIT64, unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR}
}

func fileRules() []rule {
	rules := append(openRules(unix.SYS_OPENAT, 2), fail(unix.SYS_MKNODAT, unix.EPERM, hasAny(2, setIDBits)))
	for _, call := range []uint32{
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
	} {
		rules = append(rules, fail(call, unix.EOPNOTSUPP)) // tools that copy attributes carry on after this error
	}
	return rules
}

// openRules refuse to make a set-id file, and refer an open that looks like that of a terminal.
func openRules(call, flagsArg uint32) []rule {
	const creates = unix.O_CREAT | unix.O_TMPFILE&^unix.O_DIRECTORY
	return []rule{
		fail(call, unix.EPERM, hasAny(flagsArg, creates), hasAny(flagsArg+1, setIDBits)),
		refer(call, masked(flagsArg, unix.O_ACCMODE|unix.O_NOCTTY, unix.O_RDWR|unix.O_NOCTTY)),
	}
}
