package verify

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// Tree is as much of a Merkle tree as it takes to add to it and to know its root. The zero value is empty.
type Tree struct {
	Size int64
	// Edge holds the roots of the whole subtrees, largest first: one for each bit that is set in Size.
	Edge []tlog.Hash
}

// Add adds a leaf. It appends to stored the hashes that this completes, as tlog.StoredHashes would return them.
func (t *Tree) Add(leaf []byte, stored []tlog.Hash) []tlog.Hash {
	hash := tlog.RecordHash(leaf)
	stored = append(stored, hash)
	for size := t.Size; size&1 == 1; size >>= 1 {
		last := len(t.Edge) - 1
		hash, t.Edge = tlog.NodeHash(t.Edge[last], hash), t.Edge[:last]
		stored = append(stored, hash)
	}
	t.Size, t.Edge = t.Size+1, append(t.Edge, hash)
	return stored
}

// Root returns the tree's hash.
func (t *Tree) Root() tlog.Hash {
	if t.Size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.Edge[len(t.Edge)-1]
	for _, left := range slices.Backward(t.Edge[:len(t.Edge)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}
