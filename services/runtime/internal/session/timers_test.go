package session_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func TestTimersFireOnceAndALateDecisionLosesWithoutThem(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, store sqldb.Location) {
		j, err := journal.Open(t.Context(), journal.Config{Store: store, Bus: bus.NewMemory(), Replica: "r", Log: slog.Default(),
			Observe: func(*runtimev1.Entry, *runtimev1.SessionState) {}})
		require.NoError(t, err)
		defer j.Close()
		start := time.Now().Truncate(time.Second)
		at := func(after time.Duration, command journal.Command) error {
			_, err := j.Append(t.Context(), journal.Key{Tenant: "t", Agent: "a", Session: "s"}, func(tx *journal.Tx) error {
				tx.At = timestamppb.New(start.Add(after))
				return command(tx)
			})
			return err
		}
		approve := func(after time.Duration, by string) error {
			decision := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
			return at(after, func(tx *journal.Tx) error {
				return session.Decide(tx, &runtimev1.ResolveRequest{Id: "p", By: by, Decision: decision}, &runtimev1.ResolveResponse{})
			})
		}
		// fire tries as three replicas would, and returns how many of them appended and what is due next.
		fire := func(after time.Duration) (counts [2]int64) {
			before, _ := j.Head(t.Context())
			for range 3 {
				require.NoError(t, at(after, func(tx *journal.Tx) error { session.Fire(tx, "p"); return nil }))
			}
			head, _ := j.Head(t.Context())
			timers, err := j.NextTimers(t.Context(), 10)
			require.NoError(t, err)
			if counts[0] = head - before; len(timers) > 0 {
				counts[1] = int64(time.UnixMicro(timers[0].Due).Sub(start) / time.Hour)
			}
			return counts
		}
		require.NoError(t, at(0, func(tx *journal.Tx) error {
			session.Ask(tx, session.Request(&supervisev1.PendingAction{Id: "plain"}, "bot", plan.Approvals{}, nil))
			session.Ask(tx, session.Request(&supervisev1.PendingAction{Id: "p"}, "bot", plan.Approvals{
				Quorum: 2, ExpiresAfter: "24h", RemindEvery: "2h", Escalate: plan.Escalation{After: "3h", To: plan.Answerers{User: "bo"}},
			}, nil))
			return nil
		}))
		require.Equal(t, [2]int64{0, 2}, fire(time.Hour))
		require.Equal(t, [2]int64{1, 3}, fire(2*time.Hour))
		require.Equal(t, [2]int64{1, 4}, fire(3*time.Hour))
		require.Equal(t, [2]int64{1, 24}, fire(23*time.Hour), "the reminders that were missed come as one")
		require.NoError(t, approve(24*time.Hour-1, "ann"))
		require.ErrorIs(t, approve(24*time.Hour, "bo"), session.ErrOverdue)
		require.Equal(t, [2]int64{1, 0}, fire(24*time.Hour))
		require.Equal(t, supervisev1.Reason_REASON_EXPIRED, fault.From(approve(25*time.Hour, "bo")).Resolution.GetReason())
	})
}
