// Package era tells apart the histories on either side of a restore.
//
// A restore winds every sequence back, so a number may come to name two records. Each restore therefore begins an
// era with a random id, which all later records and their cursors carry. The first era's id is empty.
package era

import (
	"strings"

	"github.com/reins-dev/reins/internal/fault"
)

// Cursor joins a record's place and its era.
func Cursor(place, era string) string {
	if era == "" {
		return place
	}
	return place + "@" + era
}

// Split undoes Cursor.
func Split(cursor string) (place, era string) {
	place, era, _ = strings.Cut(cursor, "@")
	return place, era
}

// UnknownCursor refuses a cursor that names no record of this history.
func UnknownCursor() error {
	return fault.Field("cursor", "is not one that this server gave, or it is newer than the backup that the server was restored from; start again without it")
}
