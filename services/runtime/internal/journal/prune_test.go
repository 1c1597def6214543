package journal

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

func TestOnlyLongExpiredTokensAndOldAnswersArePruned(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		ctx, now := t.Context(), time.Now()
		j, err := Open(ctx, Config{Store: at, Bus: bus.NewMemory(), Observe: func(*runtimev1.Entry, *runtimev1.SessionState) {}, Log: slog.Default()})
		require.NoError(t, err)
		defer j.Close()
		old, lately := timestamppb.New(now.Add(-limits.Memory-time.Hour)), timestamppb.New(now.Add(-time.Hour))
		once, err := NewOnce("acme", "ann", "key", old, old)
		require.NoError(t, err)
		tokens := []*runtimev1.Token{
			{Tenant: "acme", Id: "old", ExpiresAt: old}, {Tenant: "acme", Id: "lately", ExpiresAt: lately},
			{Tenant: "acme", Id: "lasting"}, {Tenant: "lone", Id: "last", ExpiresAt: old},
		}
		for _, token := range tokens {
			_, err := j.Append(ctx, Key{Tenant: token.Tenant}, func(tx *Tx) error {
				tx.EmitToken(&runtimev1.TokenCreated{Token: token}, []byte(token.Id))
				return nil
			})
			require.NoError(t, err)
		}
		require.NoError(t, j.pruneTokens(ctx, now))
		for _, token := range tokens {
			kept, err := j.Token(ctx, []byte(token.Id))
			require.NoError(t, err)
			assert.Equal(t, token.Id != "old", kept != nil, token.Id)
		}

		_, err = j.AppendOnce(ctx, Key{}, once, func(*Tx) error { return nil })
		require.NoError(t, err)
		for _, later := range []time.Duration{limits.Memory - time.Hour, limits.Memory + time.Hour} {
			require.NoError(t, j.pruneAnswers(ctx, now.Add(later)))
			answered, err := j.Replay(ctx, once)
			require.NoError(t, err)
			assert.Equal(t, later < limits.Memory, answered)
		}
	})
}
