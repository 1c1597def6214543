package runtime

import (
	"cmp"
	"context"
	"errors"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/admission"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// SubmitTurn implements RuntimeService.
func (s *Service) SubmitTurn(ctx context.Context, request *runtimev1.SubmitTurnRequest) (*runtimev1.SubmitTurnResponse, error) {
	key, keyErr := sessionKey(ctx, request)
	wait, waitErr := limits.Wait(request.Wait)
	if err := cmp.Or(keyErr, waitErr, limits.RequiredText("text", request.Text, limits.Text),
		limits.OptionalName("turnId", request.TurnId), limits.OptionalName("by", request.By), checkOrigin(request.Origin)); err != nil {
		return nil, err
	}
	turn := &runtimev1.TurnSubmitted{
		TurnId: cmp.Or(request.TurnId, ids.New("t")), Text: request.Text, By: request.By, Origin: request.Origin, Principal: callerName(ctx),
	}
	watch := s.journal.Watch(key)
	defer watch.Close()
	reply := &runtimev1.SubmitTurnResponse{}
	request.Wait = nil // A retry may wait for another length of time.
	submit := func() error {
		return s.appendNew(ctx, key, request, reply, func(tx *journal.Tx) error {
			idle := tx.Session.Turn == nil
			err := session.Submit(tx, turn, request.TurnId != "")
			if started := tx.Session.Turn; err == nil && idle && started != nil {
				err = s.engine.RoomForTurn(key.Tenant, cmp.Or(started.Home, s.engine.Replica))
			}
			reply.Turn = s.turnIn(tx, turn.TurnId)
			return err
		})
	}
	err := submit()
	for errors.Is(err, session.ErrAgentStopped) {
		if err = s.ensureStarted(ctx, key); err == nil {
			err = submit()
		}
	}
	if err == nil && wait > 0 {
		admission.OnlyWaiting(ctx)
		reply.Turn, err = s.awaitTurn(ctx, key, watch, reply.Turn.TurnId, wait)
	}
	return reply, err
}

type turnRequest interface {
	sessionRequest
	GetTurnId() string
}

func turnKey(ctx context.Context, request turnRequest) (journal.Key, error) {
	key, err := sessionKey(ctx, request)
	return key, cmp.Or(err, limits.RequiredName("turnId", request.GetTurnId()))
}

// GetTurn implements RuntimeService.
func (s *Service) GetTurn(ctx context.Context, request *runtimev1.GetTurnRequest) (*runtimev1.GetTurnResponse, error) {
	key, keyErr := turnKey(ctx, request)
	wait, waitErr := limits.Wait(request.Wait)
	if err := cmp.Or(keyErr, waitErr); err != nil {
		return nil, err
	}
	watch := s.journal.Watch(key)
	defer watch.Close()
	if _, err := watch.Reread(ctx); err != nil {
		return nil, err
	}
	turn, err := s.awaitTurn(ctx, key, watch, request.TurnId, wait)
	return &runtimev1.GetTurnResponse{Turn: turn}, err
}

// awaitTurn returns a turn as soon as it is parked or over, or as it stands when the wait ends.
func (s *Service) awaitTurn(ctx context.Context, key journal.Key, watch *journal.Watch, id string, wait time.Duration) (*runtimev1.Turn, error) {
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	for {
		changed := watch.Changed()
		state, err := watch.Session(ctx)
		if err != nil {
			return nil, err
		}
		turn, err := s.readTurn(ctx, key, state, id)
		if status := turn.GetStatus(); wait == 0 || status != runtimev1.TurnStatus_TURN_STATUS_QUEUED && status != runtimev1.TurnStatus_TURN_STATUS_RUNNING {
			return turn, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timeout.C:
			wait = 0
		case <-changed:
		}
	}
}

// ListTurns implements RuntimeService.
func (s *Service) ListTurns(ctx context.Context, request *runtimev1.ListTurnsRequest) (*runtimev1.ListTurnsResponse, error) {
	key, state, err := s.knownSession(ctx, request)
	if err := cmp.Or(err, limits.OptionalName("idPrefix", request.IdPrefix)); err != nil {
		return nil, err
	}
	sealer := s.journal.Sealer(key.Tenant)
	var endings journal.Endings
	items, next, err := page(request, func(turn *journal.Turn) string { return sealer.Seal(journal.Place{Position: turn.Submitted}) },
		func(cursor string, most int) ([]*journal.Turn, error) {
			before := state.Last + 1
			if place, ours := sealer.Open(cursor); ours {
				before = min(before, place.Position)
			} else if cursor != "" {
				return nil, fault.Field("cursor", "is not one that this list gave")
			}
			turns, err := s.journal.Turns(ctx, state, request.IdPrefix, before, most)
			if err == nil {
				endings, err = s.journal.Endings(ctx, turns)
			}
			return turns, err
		}, func(row *journal.Turn) (*runtimev1.Turn, error) {
			return s.outline(state, row.ID, endings.Of(row)), nil
		})
	return &runtimev1.ListTurnsResponse{Items: items, Next: next}, err
}

// GetTurnTrace implements RuntimeService.
func (s *Service) GetTurnTrace(ctx context.Context, request *runtimev1.GetTurnTraceRequest) (*runtimev1.GetTurnTraceResponse, error) {
	key, err := turnKey(ctx, request)
	if err != nil {
		return nil, err
	}
	trace, err := s.traceTurn(ctx, key, request.TurnId)
	return &runtimev1.GetTurnTraceResponse{Trace: trace}, err
}

// SteerTurn implements RuntimeService.
func (s *Service) SteerTurn(ctx context.Context, request *runtimev1.SteerTurnRequest) (*runtimev1.SteerTurnResponse, error) {
	key, err := turnKey(ctx, request)
	if err := cmp.Or(err, limits.RequiredText("text", request.Text, limits.Note)); err != nil {
		return nil, err
	}
	reply := &runtimev1.SteerTurnResponse{}
	return reply, s.appendOnce(ctx, key, request, reply, func(tx *journal.Tx) error {
		err := session.Steer(tx, &runtimev1.Steered{TurnId: request.TurnId, Text: request.Text, By: callerName(ctx)})
		reply.Turn = s.turnIn(tx, request.TurnId)
		return err
	})
}

// CancelTurn implements RuntimeService.
func (s *Service) CancelTurn(ctx context.Context, request *runtimev1.CancelTurnRequest) (*runtimev1.CancelTurnResponse, error) {
	key, err := turnKey(ctx, request)
	if err != nil {
		return nil, err
	}
	reply := &runtimev1.CancelTurnResponse{}
	return reply, s.appendOnce(ctx, key, request, reply, func(tx *journal.Tx) error {
		err := session.Cancel(tx, request.TurnId, callerName(ctx))
		reply.Turn = s.turnIn(tx, request.TurnId)
		return err
	})
}
