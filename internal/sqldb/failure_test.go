package sqldb

import (
	"testing"

	"github.com/stretchr/testify/assert"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/reins-dev/reins/internal/fault"
)

type resultCode int

func (resultCode) Error() string { return "SQLite failed" }
func (c resultCode) Code() int   { return int(c) }

func TestAFullDiskIsNamedWhicheverFileCannotGrow(t *testing.T) {
	for code, want := range map[resultCode]string{
		sqlite3.SQLITE_FULL: "disk is full", sqlite3.SQLITE_IOERR_SHMSIZE: "disk is full", sqlite3.SQLITE_IOERR_READ: "is unavailable",
	} {
		assert.Contains(t, fault.From(failed(code)).Message, want)
	}
}
