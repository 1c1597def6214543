package runtime

import (
	"cmp"
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

func (s *Service) sessionOf(key journal.Key, state *runtimev1.SessionState, past history) *runtimev1.Session {
	described := &runtimev1.Session{Agent: key.Agent, Session: key.Session, Queued: state.Queued, Generation: state.Generation}
	if id := cmp.Or(state.Turn.GetId(), state.EndedTurnId); id != "" {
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
	items, next, err := page(request, func(found listed) string { return found.Key.Session },
		func(after string, most int) ([]listed, error) { return s.journal.Sessions(ctx, agent, after, most) },
		func(found listed) (*runtimev1.Session, error) {
			described, err := s.readSession(ctx, found.Key, found.State)
			if described.Settings = nil; described.Turn != nil {
				described.Turn.Text = ""
			}
			return described, err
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
