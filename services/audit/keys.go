package audit

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/sqldb"
)

const keyName = "reins-audit"

// NewKey returns a new private key for Config.Keys, and its public key.
func NewKey() (private, public string, err error) { return note.GenerateKey(rand.Reader, keyName) }

// signer holds one replica's keys.
type signer struct {
	db sqldb.DB
	// store tells this database from one that was made afresh from the same journal, and so lacks what programs recorded.
	store   string
	public  []string
	signers []note.Signer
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
		private, public, err := NewKey()
		if err != nil {
			return err
		}
		tx.Exec(`UPDATE signer SET id = $1 WHERE id = ''`, ids.New("a"))
		if len(s.public) > 0 {
			tx.Exec(`UPDATE signer SET public = $1, private = ''`, strings.Join(s.public, " "))
		} else {
			tx.Exec(`UPDATE signer SET public = $1, private = $2 WHERE public = ''`, public, private)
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
		signer, err := note.NewSigner(key)
		if err != nil {
			return fmt.Errorf("signing key %d is not a private key as `reins audit keygen` prints it", i+1)
		}
		// The key has been checked: it ends in an algorithm byte and a seed. note has no way to its public half.
		seed, _ := base64.StdEncoding.DecodeString(strings.SplitN(key, "+", 5)[4])
		public, err := note.NewEd25519VerifierKey(signer.Name(), ed25519.NewKeyFromSeed(seed[1:]).Public().(ed25519.PublicKey))
		if err != nil {
			return err
		}
		if !slices.Contains(s.public, public) {
			s.public, s.signers = append(s.public, public), append(s.signers, signer)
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
	if !slices.ContainsFunc(strings.Fields(current), func(key string) bool { return slices.Contains(s.public, key) }) {
		return fault.New(fault.Unavailable, "this audit replica lacks the log's signing key: start it with --audit-key-file or REINS_AUDIT_KEY, as the others")
	}
	return nil
}

func (s *signer) sign(text string) (string, error) {
	signed, err := note.Sign(&note.Note{Text: text}, s.signers...)
	return string(signed), err
}
