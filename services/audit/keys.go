package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	keyName = "reins-audit"
	// shortestKey is in bytes. A key in hex suits those who make their secrets before they have the program.
	shortestKey = 24
)

// NewKey returns a new private key for Config.Keys.
func NewKey() (string, error) {
	private, _, err := note.GenerateKey(rand.Reader, keyName)
	return private, err
}

// tenantKey derives the key that signs one tenant's log. If tenants shared one, any of them could make a receipt,
// with names of its choosing, that holds for another's auditor.
func tenantKey(root, tenant string) (private, public string) {
	seed := hmac.New(sha256.New, []byte(root))
	seed.Write([]byte(tenant))
	private, public, _ = note.GenerateKey(bytes.NewReader(seed.Sum(nil)), keyName) // It reads just these 32 bytes.
	return private, public
}

// markOf names a root key without giving it away. No tenant has the empty name.
func markOf(root string) string {
	_, public := tenantKey(root, "")
	return public
}

// signer holds one replica's keys.
type signer struct {
	db sqldb.DB
	// store tells this database from one that was made afresh from the same journal, and so lacks what programs recorded.
	store        string
	roots, marks []string
}

// openSigner takes the given keys, or else the one in a data folder. No private key is ever in the database, so
// whoever can rewrite the log cannot sign it again.
func openSigner(ctx context.Context, db sqldb.DB, given string, dir datadir.Dir) (s *signer, err error) {
	err = db.Write(ctx, func(tx sqldb.Tx) error {
		s = &signer{db: db}
		tx.Serialize()
		tx.Exec(`UPDATE signer SET id = $1 WHERE id = ''`, ids.New("a"))
		var current string
		if _, err := sqldb.One(ctx, tx, []any{&s.store, &current}, `SELECT id, public FROM signer`); err != nil {
			return err
		}
		keys, err := given, error(nil)
		if given == "" {
			keys, err = keptKey(dir, current == "")
		}
		if err := cmp.Or(err, s.load(keys)); err != nil {
			return err
		}
		// Only a key that the operator names may replace the log's.
		if len(s.roots) == 0 || given == "" && current != "" && !s.holdsAny(current) {
			return fmt.Errorf("this replica lacks the log's signing key: give it with --audit-key-file or REINS_AUDIT_KEY, "+
				"or copy %s from a backup or the first replica's data folder. If it is lost, give a new one from `reins audit keygen` "+
				"by the flag or the variable, and the public keys will change", datadir.AuditKeyFile)
		}
		tx.Exec(`UPDATE signer SET public = $1`, strings.Join(s.marks, " "))
		return nil
	})
	return s, err
}

// keptKey reads the key in a data folder, and makes it for a log that has never had one.
func keptKey(dir datadir.Dir, first bool) (string, error) {
	if dir == "" {
		return "", nil
	}
	key, err := dir.Read(datadir.AuditKeyFile)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return key, err
	case !first:
		return "", nil
	}
	if key, err = NewKey(); err != nil {
		return "", err
	}
	return key, dir.Write(datadir.AuditKeyFile, key)
}

func (s *signer) load(keys string) error {
	for i, key := range strings.Fields(keys) {
		_, notMade := note.NewSigner(key)
		if secret, notHex := hex.DecodeString(key); notMade != nil && (notHex != nil || len(secret) < shortestKey) {
			return fmt.Errorf("signing key %d is neither a private key as `reins audit keygen` prints it, nor %d or more random bytes in hex", i+1, shortestKey)
		}
		if !slices.Contains(s.roots, key) {
			s.roots, s.marks = append(s.roots, key), append(s.marks, markOf(key))
		}
	}
	return nil
}

func (s *signer) holdsAny(marks string) bool {
	return slices.ContainsFunc(strings.Fields(marks), func(mark string) bool { return slices.Contains(s.marks, mark) })
}

// check refuses a replica that shares no key with the latest to start, since callers cannot choose their replica.
func (s *signer) check(ctx context.Context) error {
	var current string
	if _, err := sqldb.One(ctx, s.db, []any{&current}, `SELECT public FROM signer`); err != nil {
		return err
	}
	if !s.holdsAny(current) {
		return fault.New(fault.Unavailable, "this audit replica lacks the log's signing key: start it with --audit-key-file or REINS_AUDIT_KEY, as the others")
	}
	return nil
}

func (s *signer) publicKeys(tenant string) []string {
	keys := make([]string, len(s.roots))
	for i, root := range s.roots {
		_, keys[i] = tenantKey(root, tenant)
	}
	return keys
}

func (s *signer) sign(tenant, text string) (_ string, err error) {
	signers := make([]note.Signer, len(s.roots))
	for i, root := range s.roots {
		private, _ := tenantKey(root, tenant)
		if signers[i], err = note.NewSigner(private); err != nil {
			return "", err
		}
	}
	signed, err := note.Sign(&note.Note{Text: text}, signers...)
	return string(signed), err
}
