package launcher

import (
	"time"

	"golang.org/x/sys/unix"
)

const auditArch = unix.AUDIT_ARCH_X86_64

// amd64 keeps the file calls that came before the *at forms.

func legacyRules() []rule {
	return append(openRules(unix.SYS_OPEN, 1),
		fail(unix.SYS_CREAT, unix.EPERM, hasAny(1, setIDBits)),
		fail(unix.SYS_MKNOD, unix.EPERM, hasAny(1, setIDBits)))
}

func (b *broker) addLegacyHandlers() {
	named := func(c *call, flags int) target { return target{unix.AT_FDCWD, c.Args[0], flags} }
	b.sometimes[unix.SYS_OPEN] = func(c *call) error { return openTerminalByName(c, c.Args[0], c.int(1)) }
	b.always[unix.SYS_CHMOD] = func(c *call) error { return b.chmod(c, named(c, 0), 1) }
	b.always[unix.SYS_CHOWN] = func(c *call) error { return b.chown(c, named(c, 0), 1) }
	b.always[unix.SYS_LCHOWN] = func(c *call) error { return b.chown(c, named(c, unix.AT_SYMLINK_NOFOLLOW), 1) }
	b.always[unix.SYS_UTIME] = func(c *call) error { return b.touch(c, named(c, 0), 1, time.Second) }
	b.always[unix.SYS_UTIMES] = func(c *call) error { return b.touch(c, named(c, 0), 1, time.Microsecond) }
	b.always[unix.SYS_FUTIMESAT] = func(c *call) error { return b.touch(c, at(c, 0), 2, time.Microsecond) }
}
