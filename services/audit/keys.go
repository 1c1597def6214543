package audit

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/sqldb"
)

const keyName = "reins-audit"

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

// openSigner takes the given keys, and erases the stored one for good. Given none, it shares the stored key with the
// other replicas, and makes it on the first start.
func openSigner(ctx context.Context, db sqldb.DB, given string) (*signer, error) {
	s := &signer{db: db}
	if err := s.load(given); err != nil {
		return nil, err
	}
	var stored string
	err := db.Write(ctx, func(tx sqldb.Tx) error {
		private, err := NewKey()
		if err != nil {
			return err
		}
		tx.Exec(`UPDATE signer SET id = $1 WHERE id = ''`, ids.New("a"))
		if len(s.marks) > 0 {
			tx.Exec(`UPDATE signer SET public = $1, private = ''`, strings.Join(s.marks, " "))
		} else {
			tx.Exec(`UPDATE signer SET public = $1, private = $2 WHERE public = ''`, markOf(private), private)
		}
		_, err = sqldb.One(ctx, tx, []any{&s.store, &stored}, `SELECT id, private FROM signer`)
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, s.load(stored)
}

func (s *signer) load(keys string) error {
	for i, key := range strings.Fields(keys) {
		if _, err := note.NewSigner(key); err != nil {
			return fmt.Errorf("signing key %d is not a private key as `reins audit keygen` prints it", i+1)
		}
		if !slices.Contains(s.roots, key) {
			s.roots, s.marks = append(s.roots, key), append(s.marks, markOf(key))
		}
	}
	return nil
}

// check refuses a replica that shares no key with the latest to start, since callers cannot choose their replica.
func (s *signer) check(ctx context.Context) error {
	var current string
	if _, err := sqldb.One(ctx, s.db, []any{&current}, `SELECT public FROM signer`); err != nil {
		return err
	}
	if !slices.ContainsFunc(strings.Fields(current), func(key string) bool { return slices.Contains(s.marks, key) }) {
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
