// Package verify checks a Reins audit log offline: checkpoints, exports and receipts. It needs only the log's public
// key, and trusts nothing else that a server says.
//
// A log is an RFC 6962 Merkle tree whose leaves are its entries' lines, without their line feeds.
package verify

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Keys is the public keys that are trusted. A signature by any one of them is enough.
type Keys struct{ verifiers note.Verifiers }

// ParseKeys reads public keys as "reins audit key" prints them, one a line.
func ParseKeys(text string) (Keys, error) {
	var verifiers []note.Verifier
	seen := map[string]bool{}
	for i, key := range strings.Fields(text) {
		verifier, err := note.NewVerifier(key)
		if err != nil {
			return Keys{}, fmt.Errorf("key %d is not a public key as `reins audit key` prints it", i+1)
		}
		if !seen[key] {
			seen[key], verifiers = true, append(verifiers, verifier)
		}
	}
	if len(verifiers) == 0 {
		return Keys{}, errors.New("there is no key")
	}
	return Keys{note.VerifierList(verifiers...)}, nil
}

// open returns the text of a note that one of the keys has signed.
func (k Keys) open(signed string) (string, error) {
	// A shell's $(…) takes away the last line feed, which is not signed.
	opened, err := note.Open([]byte(strings.TrimSpace(signed)+"\n"), k.verifiers)
	if _, unknown := errors.AsType[*note.UnverifiedNoteError](err); unknown {
		return "", errors.New("it is not signed by any of the given keys: it may be of another tenant or server")
	} else if _, invalid := errors.AsType[*note.InvalidSignatureError](err); invalid {
		return "", cmp.Or(resaved(signed), errors.New("its signature does not match: it was changed after it was signed"))
	} else if err != nil {
		return "", cmp.Or(resaved(signed), errors.New("it is not a signed note"))
	}
	return opened.Text, nil
}

// resaved explains why a note was refused, if an editor or a shell has changed the ends of its lines.
func resaved(signed string) error {
	// A tenant's name, and so the first line, may end in a space.
	for i, line := range strings.Split(strings.TrimSpace(signed), "\n") {
		if strings.Contains(line, "\r") {
			return fmt.Errorf("line %d ends in a carriage return: its line ends were changed, and must be line feeds", i+1)
		} else if i > 0 && strings.TrimSpace(line) != line {
			return fmt.Errorf("line %d has white space that was not signed", i+1)
		}
	}
	return nil
}

// Checkpoint is the state of a log at one size.
type Checkpoint struct {
	// Origin names the log: reins/DATABASE/LOG/TENANT.
	Origin string
	Size   int64
	Root   tlog.Hash
}

// Text is what is signed, in the C2SP tlog-checkpoint format.
func (c Checkpoint) Text() string { return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, c.Root) }

// Checkpoint checks a checkpoint's signature, and returns what it says.
func (k Keys) Checkpoint(signed string) (Checkpoint, error) {
	text, err := k.open(signed)
	if err != nil {
		return Checkpoint{}, fmt.Errorf("the checkpoint: %w", err)
	}
	return ParseCheckpoint(text)
}

// ParseCheckpoint returns what a checkpoint says, whoever signed it.
func ParseCheckpoint(text string) (Checkpoint, error) {
	if lines := strings.SplitN(text, "\n", 4); len(lines) == 4 && lines[0] != "" {
		size, sizeErr := strconv.ParseUint(lines[1], 10, 62)
		root, rootErr := tlog.ParseHash(lines[2])
		if c := (Checkpoint{lines[0], int64(size), root}); sizeErr == nil && rootErr == nil && strings.HasPrefix(text, c.Text()) {
			return c, nil
		}
	}
	return Checkpoint{}, cmp.Or(resaved(text), errors.New("a checkpoint has an origin, a size and a root hash, one a line, and this does not"))
}

// Extends checks a consistency proof: that the log has only grown since an older checkpoint.
func (c Checkpoint) Extends(older Checkpoint, proof [][]byte) error {
	switch {
	case older.Size > c.Size:
		return fmt.Errorf("the log has %d entries, and had %d at the other checkpoint", c.Size, older.Size)
	case older.Size == 0, older.Size == c.Size && older.Root == c.Root:
		return nil
	case tlog.CheckTree(hashesOf(proof), c.Size, c.Root, older.Size, older.Root) != nil:
		return fmt.Errorf("the first %d entries of %s are not proved to be those that the checkpoint of %s covers", older.Size, c.Origin, older.Origin)
	}
	return nil
}

// hashesOf turns a hash of the wrong length into one that proves nothing.
func hashesOf(proof [][]byte) []tlog.Hash {
	hashes := make([]tlog.Hash, len(proof))
	for i, hash := range proof {
		if len(hash) == tlog.HashSize {
			hashes[i] = tlog.Hash(hash)
		}
	}
	return hashes
}
