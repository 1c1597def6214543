package journal

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// Place is a position, and how many of that entry's events have been passed.
type Place struct {
	Position int64
	Passed   uint32
}

// Sealer turns places into text for one tenant. Positions count every tenant's entries, so a bare one would
// show how busy the others are.
type Sealer struct{ block cipher.Block }

// Sealer returns the same sealer on every replica.
func (j *Journal) Sealer(tenant string) Sealer {
	key := sha256.Sum256([]byte(j.secret + "\x00" + tenant))
	block, _ := aes.NewCipher(key[:]) // It fails only for a key of another size.
	return Sealer{block}
}

// Seal encrypts a place as one block, whose last four bytes are zero.
func (s Sealer) Seal(place Place) string {
	var block [aes.BlockSize]byte
	binary.BigEndian.PutUint64(block[:], uint64(place.Position))
	binary.BigEndian.PutUint32(block[8:], place.Passed)
	s.block.Encrypt(block[:], block[:])
	return hex.EncodeToString(block[:])
}

// Open undoes Seal, and refuses text that was not sealed for this tenant.
func (s Sealer) Open(text string) (place Place, ok bool) {
	block, err := hex.DecodeString(text)
	if err != nil || len(block) != aes.BlockSize {
		return place, false
	}
	s.block.Decrypt(block, block)
	place = Place{int64(binary.BigEndian.Uint64(block)), binary.BigEndian.Uint32(block[8:])}
	return place, binary.BigEndian.Uint32(block[12:]) == 0 && place.Position >= 0
}
