package journal

import (
	"context"
	"errors"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	pruneEvery = time.Minute
	// Tokens have no index by age, so finding the old ones reads them all.
	pruneTokensEvery = time.Hour
	tokensAtOnce     = 500
)

// prune removes the rows that nothing needs any more. The entries that made them stay.
func (j *Journal) prune(ctx context.Context) {
	var tokensDue time.Time
	for pause.For(ctx, pruneEvery) == nil {
		now := time.Now()
		err := j.pruneAnswers(ctx, now)
		if now.After(tokensDue) {
			err, tokensDue = errors.Join(err, j.pruneTokens(ctx, now)), now.Add(pruneTokensEvery)
		}
		if err != nil && ctx.Err() == nil {
			j.Log.Warn("old idempotency keys or tokens were not removed", "error", err)
		}
	}
}

func (j *Journal) pruneAnswers(ctx context.Context, now time.Time) error {
	return j.exec(ctx, `DELETE FROM answers WHERE at < $1`, now.Add(-limits.Memory).Unix())
}

// pruneTokens leaves each tenant a token, since that may be all that tells a restore of the tenant.
func (j *Journal) pruneTokens(ctx context.Context, now time.Time) error {
	for last := new(runtimev1.Token); ; {
		tokens, err := sqldb.All(ctx, j.db, scanMessage[runtimev1.Token],
			`SELECT token FROM tokens WHERE (tenant, id) > ($1, $2) ORDER BY tenant, id LIMIT $3`, last.Tenant, last.Id, int64(tokensAtOnce))
		if err != nil || len(tokens) == 0 {
			return err
		}
		last = tokens[len(tokens)-1]
		err = j.db.Write(ctx, func(tx sqldb.Tx) error {
			tx.Serialize()
			for _, token := range tokens {
				if token.ExpiresAt != nil && now.Sub(token.ExpiresAt.AsTime()) > limits.Memory {
					tx.Exec(`DELETE FROM tokens WHERE tenant = $1 AND id = $2 AND EXISTS (SELECT 1 FROM tokens WHERE tenant = $1 AND id <> $2)`, token.Tenant, token.Id)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
}
