package runtime

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// history is what describing a turn needs from the past, inside a command or outside one.
type history interface {
	Turn(id string) *journal.Turn
	Entry(position int64) *runtimev1.Entry
}

// turnOf describes one of a session's turns as of a state, or returns nil if the session has no such turn.
func (s *Service) turnOf(state *runtimev1.SessionState, id string, past history) *runtimev1.Turn {
	if state.Turn.GetId() == id {
		return s.outline(state, id, nil)
	}
	endedAt := state.Ended
	if state.EndedTurnId != id {
		row := past.Turn(id)
		if row == nil {
			return nil
		}
		endedAt = row.Ended
	}
	if endedAt == 0 {
		return s.outline(state, id, nil)
	}
	ended := journal.EndedIn(past.Entry(endedAt), id)
	turn := s.outline(state, id, ended)
	if ended.GetLastWords() != 0 {
		turn.Text = journal.First(past.Entry(ended.LastWords), (*runtimev1.Event).GetModelReplied).GetText()
	}
	return turn
}

// outline describes a turn without its last words. ended is nil until it is over.
func (s *Service) outline(state *runtimev1.SessionState, id string, ended *runtimev1.TurnEnded) *runtimev1.Turn {
	turn := &runtimev1.Turn{TurnId: id, Status: runtimev1.TurnStatus_TURN_STATUS_QUEUED}
	if active := state.Turn; active.GetId() == id {
		turn.Status, turn.PendingIds, turn.WaitingForReplica = runtimev1.TurnStatus_TURN_STATUS_RUNNING, journal.AllPendingIDs(active), s.engine.WaitingFor(active)
		turn.Usage = active.Meter.GetUsed()
		if journal.WaitsForPerson(active) {
			turn.Status = runtimev1.TurnStatus_TURN_STATUS_PARKED
		}
	} else if ended != nil {
		turn.Status, turn.Error, turn.Handoff, turn.Usage, turn.Breach = ended.Status, ended.Error, ended.Handoff, ended.Usage, ended.Breach
	}
	return turn
}

// turnIn describes a turn as a command leaves it.
func (s *Service) turnIn(tx *journal.Tx, id string) *runtimev1.Turn {
	return s.turnOf(tx.Session, id, tx)
}

// stored is the history in the store. It keeps the first failure.
type stored struct {
	ctx     context.Context
	journal *journal.Journal
	session *runtimev1.SessionState
	err     error
}

func (h *stored) Turn(id string) (turn *journal.Turn) {
	if h.err == nil {
		turn, h.err = h.journal.Turn(h.ctx, h.session, id)
	}
	return turn
}

func (h *stored) Entry(position int64) (entry *runtimev1.Entry) {
	if h.err == nil {
		entry, h.err = h.journal.Entry(h.ctx, position)
	}
	return entry
}

func (s *Service) readTurn(ctx context.Context, key journal.Key, state *runtimev1.SessionState, id string) (*runtimev1.Turn, error) {
	past := &stored{ctx: ctx, journal: s.journal, session: state}
	switch turn := s.turnOf(state, id, past); {
	case past.err != nil:
		return nil, past.err
	case turn == nil:
		return nil, session.NoTurn(key, id)
	default:
		return turn, nil
	}
}

func (s *Service) traceTurn(ctx context.Context, key journal.Key, id string) (*supervisev1.TurnTrace, error) {
	state, err := s.journal.Session(ctx, key)
	if err != nil {
		return nil, err
	}
	turn, err := s.journal.Turn(ctx, state, id)
	if err != nil {
		return nil, err
	}
	if turn == nil {
		return nil, session.NoTurn(key, id)
	}
	tracer := session.NewTracer(key, id)
	return tracer.Trace, s.journal.SessionBetween(ctx, state, turn.Submitted, turn.Ended, tracer.Add)
}
