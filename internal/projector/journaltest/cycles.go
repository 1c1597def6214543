package journaltest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

// Apply is a projection's way of writing entries.
type Apply func(ctx context.Context, tx sqldb.Tx, tenant string, entries []*runtimev1.Entry) error

// Stores runs a benchmark on SQLite and on PostgreSQL.
func Stores(b *testing.B, benchmark func(*testing.B, sqldb.Location)) {
	b.Run("sqlite", func(b *testing.B) { benchmark(b, sqldb.Location{Dir: b.TempDir()}) })
	b.Run("postgres", func(b *testing.B) { benchmark(b, sqltest.Postgres(b)) })
}

// Project times a projection of approval cycles, in the batches that 64 busy clients make.
func Project(b *testing.B, db sqldb.DB, apply Apply) {
	const perBatch = 128
	for done := 0; done < b.N; done += perBatch {
		b.StopTimer()
		entries := cycles(min(perBatch, b.N-done))
		b.StartTimer()
		write(b, db, apply, entries)
	}
}

// Fill projects so many approval cycles for the tenant "acme", and returns the first one's action.
func Fill(b *testing.B, db sqldb.DB, apply Apply, count int) (first *supervisev1.PendingAction) {
	const perBatch = 2000
	for done := 0; done < count; done += perBatch {
		entries := cycles(perBatch)
		if write(b, db, apply, entries); first == nil {
			first = entries[0].GetEvents()[0].GetParked().GetPending()
		}
	}
	return first
}

func write(b *testing.B, db sqldb.DB, apply Apply, entries []*runtimev1.Entry) {
	require.NoError(b, db.Write(b.Context(), func(tx sqldb.Tx) error { return apply(b.Context(), tx, "acme", entries) }))
}

// cycles returns the parks, decisions and results of so many turns, of which 64 run at a time.
func cycles(count int) (entries []*runtimev1.Entry) {
	result := `{"content":"` + strings.Repeat("x", 1024) + `"}`
	var phases [3][]*runtimev1.Entry
	for i := range count {
		action := &supervisev1.PendingAction{
			Id: ids.New("p"), Agent: fmt.Sprint("agent-", i%4), Session: rand.Text(), TurnId: ids.New("t"), InputId: ids.New("s"),
			Prompt: "Read a.txt?", ParkedAt: timestamppb.Now(), Status: supervisev1.PendingStatus_PENDING_STATUS_PENDING,
			Action: &supervisev1.Action{Tool: "read_file", InputJson: `{"path":"a.txt"}`, CallId: ids.New("s")}, Editable: true,
			SchemaJson: `{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`,
		}
		for phase, event := range []*runtimev1.Event{
			{Kind: &runtimev1.Event_Parked{Parked: &runtimev1.Parked{Pending: action}}},
			{Kind: &runtimev1.Event_Resolved{Resolved: &runtimev1.Resolved{PendingId: action.Id, TurnId: action.TurnId, Resolution: &supervisev1.Resolution{
				Outcome: supervisev1.Outcome_OUTCOME_ANSWERED, Decision: supervisev1.DecisionKind_DECISION_KIND_APPROVE, By: "ana", At: action.ParkedAt,
			}}}},
			{Kind: &runtimev1.Event_StepFinished{StepFinished: &runtimev1.StepFinished{
				TurnId: action.TurnId, StepId: action.InputId, PendingId: action.Id, Tool: "read_file", ResultJson: result, InputSha256: make([]byte, 32),
				Outcome: runtimev1.StepOutcome_STEP_OUTCOME_DONE, Executor: runtimev1.Executor_EXECUTOR_REINS,
			}}},
		} {
			phases[phase] = append(phases[phase], &runtimev1.Entry{
				Tenant: "acme", Agent: action.Agent, Session: action.Session, At: action.ParkedAt, Events: []*runtimev1.Event{event},
			})
		}
		if i%64 == 63 || i == count-1 {
			entries, phases = append(entries, slices.Concat(phases[:]...)...), [3][]*runtimev1.Entry{}
		}
	}
	return entries
}
