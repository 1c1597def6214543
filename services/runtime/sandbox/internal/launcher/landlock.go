//go:build linux && (amd64 || arm64)

package launcher

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// minLandlock is the first version that keeps signals inside a sandbox.
const minLandlock = 6

const (
	accessAll   = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV<<1 - 1
	accessRead  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	accessWrite = accessAll &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	// accessFile is what a rule on anything but a folder may hold.
	accessFile = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
)

// landlockVersion is 0 where Landlock is absent, switched off or filtered out.
func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

func checkLandlock(version int) error {
	switch {
	case version == 0:
		return errors.New("confinement needs Linux 6.12 or later with Landlock switched on, and Landlock is not available here")
	case version < minLandlock:
		return fmt.Errorf("confinement needs Landlock version %d (Linux 6.12), and this kernel has version %d", minLandlock, version)
	}
	return nil
}

// restrictFiles puts the calling thread in a Landlock domain. Besides files, a domain keeps signals,
// ptrace and the private parts of /proc to its own processes.
func restrictFiles(policy Policy) error {
	attr := unix.LandlockRulesetAttr{
		Handled_access_fs:  accessAll,
		Handled_access_net: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP | unix.LANDLOCK_ACCESS_NET_BIND_TCP, // only the broker does these
		Scoped:             unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return os.NewSyscallError("create a Landlock ruleset", errno)
	}
	defer unix.Close(int(ruleset))

	// /dev/pts is left out, since it holds the user's own terminals too.
	devices := []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts/ptmx"}
	for access, paths := range map[uint64][]string{accessRead: policy.Readable, accessWrite: policy.Writable, accessFile: devices} {
		for _, path := range paths {
			if err := grant(ruleset, path, access); err != nil {
				return fmt.Errorf("open %s to the sandbox: %w", path, err)
			}
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return os.NewSyscallError("enter the Landlock domain", errno)
	}
	return nil
}

// grant passes over a path that is missing, closed to this user, or has become a link since it was resolved.
func grant(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ELOOP) {
		return nil
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	if !isFolder(fd) {
		access &= accessFile
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	return asError(errno)
}

func isFolder(fd int) bool {
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

func asError(errno unix.Errno) error {
	if errno == 0 {
		return nil
	}
	return errno
}
