package runtime

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

func bareSession(key journal.Key, state *runtimev1.SessionState) *runtimev1.Session {
	return &runtimev1.Session{Agent: key.Agent, Session: key.Session, Queued: state.Queued, Generation: state.Generation}
}

// latestTurn has no id if the session has had no turn.
func latestTurn(state *runtimev1.SessionState) *journal.Turn {
	if state.Turn != nil {
		return &journal.Turn{ID: state.Turn.Id}
	}
	return &journal.Turn{ID: state.EndedTurnId, Ended: state.Ended}
}

func (s *Service) sessionOf(key journal.Key, state *runtimev1.SessionState, past history) *runtimev1.Session {
	described := bareSession(key, state)
	if id := latestTurn(state).ID; id != "" {
		described.Turn = s.turnOf(state, id, past)
	}
	if state.Settings != 0 {
		described.Settings = journal.First(past.Entry(state.Settings), (*runtimev1.Event).GetSessionConfigured).GetSettings()
	}
	return described
}

func (s *Service) readSession(ctx context.Context, key journal.Key, state *runtimev1.SessionState) (*runtimev1.Session, error) {
	past := &stored{ctx: ctx, journal: s.journal, session: state}
	described := s.sessionOf(key, state, past)
	return described, past.err
}

func (s *Service) knownSession(ctx context.Context, request sessionRequest) (journal.Key, *runtimev1.SessionState, error) {
	key, err := sessionKey(ctx, request)
	if err != nil {
		return key, nil, err
	}
	state, err := s.journal.Session(ctx, key)
	if err == nil && state.First == 0 {
		err = session.NoSession(key)
	}
	return key, state, err
}

// GetSession implements RuntimeService.
func (s *Service) GetSession(ctx context.Context, request *runtimev1.GetSessionRequest) (*runtimev1.GetSessionResponse, error) {
	key, state, err := s.knownSession(ctx, request)
	if err != nil {
		return nil, err
	}
	described, err := s.readSession(ctx, key, state)
	return &runtimev1.GetSessionResponse{Session: described}, err
}

// ListSessions implements RuntimeService.
func (s *Service) ListSessions(ctx context.Context, request *runtimev1.ListSessionsRequest) (*runtimev1.ListSessionsResponse, error) {
	type listed = journal.Keyed[runtimev1.SessionState]
	agent, err := agentKey(ctx, request)
	if err != nil {
		return nil, err
	}
	var endings journal.Endings
	items, next, err := page(request, func(found listed) string { return found.Key.Session },
		func(after string, most int) ([]listed, error) {
			sessions, err := s.journal.Sessions(ctx, agent, after, most)
			if err != nil {
				return nil, err
			}
			turns := make([]*journal.Turn, len(sessions))
			for i, found := range sessions {
				turns[i] = latestTurn(found.State)
			}
			endings, err = s.journal.Endings(ctx, turns)
			return sessions, err
		}, func(found listed) (*runtimev1.Session, error) {
			described := bareSession(found.Key, found.State)
			if turn := latestTurn(found.State); turn.ID != "" {
				described.Turn = s.outline(found.State, turn.ID, endings.Of(turn))
			}
			return described, nil
		})
	return &runtimev1.ListSessionsResponse{Items: items, Next: next}, err
}

// ResetSession implements RuntimeService.
func (s *Service) ResetSession(ctx context.Context, request *runtimev1.ResetSessionRequest) (*runtimev1.ResetSessionResponse, error) {
	key, err := sessionKey(ctx, request)
	if err != nil {
		return nil, err
	}
	reply := &runtimev1.ResetSessionResponse{}
	return reply, s.appendOnce(ctx, key, request, reply, func(tx *journal.Tx) error {
		err := session.Reset(tx, callerName(ctx))
		reply.Session = s.sessionOf(key, tx.Session, tx)
		return err
	})
}
