//go:build !linux || !(amd64 || arm64)

package launcher

import (
	"fmt"
	"runtime"
	"syscall"
)

// CanConfine says why this system cannot enforce a Policy.
func CanConfine() error {
	return fmt.Errorf("confinement needs Linux on amd64 or arm64, and this is %s on %s", runtime.GOOS, runtime.GOARCH)
}

func spawnConfined(Job) (int, error) { return 0, CanConfine() }

// Separates reports whether a confined command sees no process but its own and its launcher.
func Separates() bool { return false }

func inNamespaces() *syscall.SysProcAttr { return nil }

func mountOwnProc() error { return nil }

func awaitRunaway(Policy) string { return "" }
