package fault

import (
	"errors"
	"syscall"
)

// ForCaller is From for the end of a call. It also names a full disk, which From leaves Internal so that nothing
// inside the server repeats a tool or a hook because of one.
func ForCaller(err error) *Error {
	told := From(err)
	if told.Code == Internal && (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) {
		return &Error{Code: Unavailable, Message: "the server's disk is full; try again when it has room", Cause: err}
	}
	return told
}
