//go:build linux && (amd64 || arm64)

package launcher

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A rule settles a system call whose arguments pass all its tests. The first such rule wins,
// and a call that no rule settles is allowed.
type rule struct {
	call   uint32
	action uint32
	tests  []test
}

// A test compares the low 32 bits of an argument, which are all that the kernel reads of an int.
type test struct {
	arg, mask, value uint32
	negated          bool
}

func is(arg, value uint32) test           { return masked(arg, ^uint32(0), value) }
func masked(arg, mask, value uint32) test { return test{arg: arg, mask: mask, value: value} }
func hasAny(arg, bits uint32) test        { return test{arg: arg, mask: bits, negated: true} }

func allow(call uint32, tests ...test) rule { return rule{call, unix.SECCOMP_RET_ALLOW, tests} }
func refer(call uint32, tests ...test) rule { return rule{call, unix.SECCOMP_RET_USER_NOTIF, tests} }
func fail(call uint32, errno unix.Errno, tests ...test) rule {
	return rule{call, unix.SECCOMP_RET_ERRNO | uint32(errno), tests}
}

// Offsets in struct seccomp_data.
const (
	offsetCall = 0
	offsetArch = 4
	offsetArgs = 16
)

// newestCall is the last system call that the rules were weighed against. Later ones seem not to exist.
const newestCall = unix.SYS_MSEAL

func compile(rules []rule) []unix.SockFilter {
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	jump := func(op uint16, value uint32, ifTrue, ifFalse int) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | op | unix.BPF_K, K: value, Jt: uint8(ifTrue), Jf: uint8(ifFalse)}
	}
	settle := func(action uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
	}

	absent := settle(unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS))
	program := []unix.SockFilter{
		load(offsetArch), jump(unix.BPF_JEQ, auditArch, 1, 0), absent, // 32-bit calls have other numbers
		load(offsetCall), jump(unix.BPF_JGT, newestCall, 0, 1), absent,
	}
	const testLength = 3
	for _, r := range rules {
		left := testLength*len(r.tests) + 1
		program = append(program, load(offsetCall), jump(unix.BPF_JEQ, r.call, 0, left))
		for _, t := range r.tests {
			left -= testLength
			compare := jump(unix.BPF_JEQ, t.value, 0, left)
			if t.negated {
				compare = jump(unix.BPF_JEQ, t.value, left, 0)
			}
			program = append(program, load(offsetArgs+8*t.arg), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: t.mask}, compare)
		}
		program = append(program, settle(r.action))
	}
	return append(program, settle(unix.SECCOMP_RET_ALLOW))
}

// installFilter filters the calling thread, and returns the descriptor on which referred calls arrive.
func installFilter(rules []rule) (int, error) {
	code := compile(rules)
	program := unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]}
	// Without WAIT_KILLABLE_RECV a signal could restart a call that the broker has carried out.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	return int(listener), os.NewSyscallError("install the seccomp filter", asError(errno))
}
