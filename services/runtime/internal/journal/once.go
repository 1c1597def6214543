package journal

import (
	"bytes"
	"context"
	"crypto/sha256"

	"google.golang.org/protobuf/proto"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Once makes an append happen once for an idempotency key.
type Once struct {
	tenant, principal, key string
	request                []byte
	reply                  proto.Message
}

// NewOnce returns nil for a call with no key. What reply holds after the command has succeeded is stored with
// its events. On a retry the command does not run, and reply is filled from the store.
func NewOnce(tenant, principal, key string, request, reply proto.Message) (*Once, error) {
	if key == "" {
		return nil, nil
	}
	if err := limits.OptionalName("Idempotency-Key", key); err != nil {
		return nil, err
	}
	body, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend([]byte(proto.MessageName(request)), request)
	hash := sha256.Sum256(body)
	return &Once{tenant, principal, key, hash[:], reply}, err
}

// Replay fills the reply of a call whose key has been used. It is for calls that act before they append.
func (j *Journal) Replay(ctx context.Context, once *Once) (answered bool, err error) {
	return once.replay(ctx, j.db)
}

// replay reports a used key even if it fails, since the failure is then the caller's and not the store's.
func (once *Once) replay(ctx context.Context, from sqldb.Reader) (answered bool, err error) {
	if once == nil {
		return false, nil
	}
	var request, reply []byte
	answered, err = sqldb.One(ctx, from, []any{&request, &reply},
		`SELECT request, reply FROM answers WHERE tenant = $1 AND principal = $2 AND key = $3`, once.tenant, once.principal, once.key)
	switch {
	case !answered || err != nil:
		return false, err
	case !bytes.Equal(request, once.request):
		return true, fault.Field("Idempotency-Key", "was already used for a different request")
	}
	return true, proto.Unmarshal(reply, once.reply)
}

func (b *batch) remember(w *write) error {
	if w.once == nil {
		return nil
	}
	reply, err := proto.MarshalOptions{}.MarshalAppend([]byte{}, w.once.reply)
	b.sql.Exec(`INSERT INTO answers VALUES ($1, $2, $3, $4, $5, $6)`,
		w.once.tenant, w.once.principal, w.once.key, w.once.request, reply, b.at.Seconds)
	return err
}
