package fault

import (
	"fmt"
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFullDiskIsNamedAndItsPathIsNot(t *testing.T) {
	for _, cause := range []error{syscall.ENOSPC, syscall.EDQUOT} {
		told := ForCaller(fmt.Errorf("starting: %w", &fs.PathError{Op: "mkdir", Path: "/data/agents", Err: cause}))
		assert.Equal(t, Unavailable, told.Code)
		assert.Equal(t, "the server's disk is full; try again when it has room", told.Message)
	}
}
