// Package ids makes the identifiers of everything that Reins names.
package ids

import (
	"crypto/rand"
	"encoding/base32"
	"encoding/binary"
	"time"
)

// Crockford's alphabet sorts as the bytes do and has no letters that read as digits.
var encoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// New returns prefix, "_" and 20 characters: 44 bits of milliseconds, so that an index of ids grows at its
// end, and 56 random bits.
func New(prefix string) string {
	var id [13]byte
	_, _ = rand.Read(id[5:])
	low := uint64(id[5]&0x0f)<<16 | uint64(id[6])<<8 | uint64(id[7])
	binary.BigEndian.PutUint64(id[:], uint64(time.Now().UnixMilli())<<20|low)
	return prefix + "_" + encoding.EncodeToString(id[:])[:20]
}
