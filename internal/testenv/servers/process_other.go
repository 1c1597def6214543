//go:build !unix

package servers

import "syscall"

// Yards need a Unix system; elsewhere the package only builds.
const freezeSignal, thawSignal = syscall.Signal(0), syscall.Signal(0)

func detached(*account) *syscall.SysProcAttr { return nil }
