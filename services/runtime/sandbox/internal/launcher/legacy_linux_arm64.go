package launcher

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// arm64 has only the *at forms of the file calls.

func legacyRules() []rule { return nil }

func (b *broker) addLegacyHandlers() {}
