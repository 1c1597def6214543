package engine

import "runtime"

// growStack gives a new goroutine the stack that a turn needs. Growing it later means copying many frames, twice over.
//
//go:noinline
func growStack() {
	var frame [12 << 10]byte
	runtime.KeepAlive(&frame)
}
