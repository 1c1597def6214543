package session_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// hostile sends commands in any order, for any step, as no well-behaved harness or caller would.
type hostile struct {
	*rand.Rand
	turns, steps int
}

func (h *hostile) recent(prefix string, count int) string { return fmt.Sprint(prefix, count-h.IntN(4)) }

func (h *hostile) command(tx *journal.Tx) error {
	switch n := h.IntN(40); {
	case n < 4 || tx.Session.Turn == nil:
		h.turns++
		return session.Submit(tx, &runtimev1.TurnSubmitted{TurnId: fmt.Sprint("t", h.turns), Text: "go"}, true)
	case n < 10:
		h.reply(tx)
	case n < 19:
		decision := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
		if h.IntN(3) == 0 {
			decision.Kind = &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: "no", Cancel: h.IntN(4) == 0}}
		}
		return session.Decide(tx, &runtimev1.ResolveRequest{Id: h.recent("pc", h.steps), Decision: decision, By: "ann"}, &runtimev1.ResolveResponse{})
	case n < 27:
		return session.Begin(tx, h.recent("c", h.steps), session.Execution{})
	case n < 35:
		return session.Finish(tx, h.recent("c", h.steps), session.Execution{}, session.Outcome(false), "1")
	case n == 35:
		session.Interrupt(tx)
	case n == 36:
		return session.Reset(tx, "ann")
	case n == 37:
		session.End(tx, session.Completed())
	default:
		return session.Cancel(tx, h.recent("t", h.turns), "ann")
	}
	return nil
}

func (h *hostile) reply(tx *journal.Tx) {
	var proposals []session.Proposal
	for range 1 + h.IntN(3) {
		h.steps++
		id := fmt.Sprint("c", h.steps)
		proposals = append(proposals, session.Proposal{
			Call:    &runtimev1.Call{StepId: id, Verdict: runtimev1.Verdict(1 + h.IntN(3)), Fingerprint: []byte(id)},
			Request: &runtimev1.Parked{Pending: &supervisev1.PendingAction{Id: "p" + id, InputId: id}},
		})
	}
	session.Reply(tx, "", "", h.IntN(2) == 0, proposals)
}

func TestNoOrderOfCommandsBreaksTheGate(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		var events []*runtimev1.Event
		j, err := journal.Open(t.Context(), journal.Config{Store: at, Bus: bus.NewMemory(), Replica: "r", Log: slog.Default(),
			Observe: func(*runtimev1.Entry, *runtimev1.SessionState) {}})
		require.NoError(t, err)
		defer j.Close()
		key := journal.Key{Tenant: "t", Agent: "a", Session: "s"}
		_, err = j.Append(t.Context(), key.OfAgent(), func(tx *journal.Tx) error {
			tx.Emit(&runtimev1.AgentStarted{Instance: "i"})
			return nil
		})
		require.NoError(t, err)

		h := &hostile{Rand: rand.New(rand.NewPCG(1, 2))}
		for range 2000 {
			if _, err := j.Append(t.Context(), key, h.command); fault.Is(err, fault.Internal) {
				require.ErrorIs(t, err, session.ErrNotPermitted)
			}
		}
		state, err := j.Append(t.Context(), key, func(tx *journal.Tx) error { return session.Reset(tx, "ann") })
		require.NoError(t, err)
		require.Zero(t, state.Queued)
		require.NoError(t, j.SessionBetween(t.Context(), state, 0, 0, func(entry *runtimev1.Entry) { events = append(events, entry.Events...) }))
		checkHistory(t, events)
	})
}

func checkHistory(t *testing.T, events []*runtimev1.Event) {
	permitted, open, counts := map[string]bool{}, map[string]bool{}, map[string]int{}
	closeOnce := func(id string) {
		require.True(t, open[id], "%s ended twice, or never began", id)
		delete(open, id)
	}
	var running string
	var lastSubmitted int64
	for _, event := range events {
		switch e := event.Kind.(type) {
		case *runtimev1.Event_TurnSubmitted:
			open[e.TurnSubmitted.TurnId] = true
		case *runtimev1.Event_TurnStarted:
			require.Empty(t, running, "two turns ran at once")
			require.Greater(t, e.TurnStarted.Submitted, lastSubmitted, "held turns ran out of order")
			running, lastSubmitted = e.TurnStarted.TurnId, e.TurnStarted.Submitted
		case *runtimev1.Event_ModelReplied:
			for _, call := range e.ModelReplied.Calls {
				open[call.StepId], permitted[call.StepId] = true, call.Verdict == runtimev1.Verdict_VERDICT_ALLOW
			}
		case *runtimev1.Event_Parked:
			open[e.Parked.Pending.Id] = true
		case *runtimev1.Event_Resolved:
			closeOnce(e.Resolved.PendingId)
			permitted[e.Resolved.StepId] = e.Resolved.Resolution.Decision == supervisev1.DecisionKind_DECISION_KIND_APPROVE
		case *runtimev1.Event_StepBegun:
			require.True(t, permitted[e.StepBegun.StepId] && open[e.StepBegun.StepId], "%v had no permission", e.StepBegun)
			permitted[e.StepBegun.StepId] = false
		case *runtimev1.Event_StepFinished:
			closeOnce(e.StepFinished.StepId)
			counts[e.StepFinished.Outcome.String()]++
		case *runtimev1.Event_TurnEnded:
			if closeOnce(e.TurnEnded.TurnId); running == e.TurnEnded.TurnId {
				running = ""
			}
		}
	}
	require.Empty(t, open, "every turn, step and request has ended")
	require.Len(t, counts, 4, "the run reached every outcome but an error: %v", counts)
}
