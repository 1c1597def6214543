package runtime

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// Authenticate implements JournalService.
func (s *Service) Authenticate(ctx context.Context, request *runtimev1.AuthenticateRequest) (*runtimev1.AuthenticateResponse, error) {
	if len(request.SecretSha256) != sha256.Size {
		return nil, fault.Field("secretSha256", "must be %d bytes", sha256.Size)
	}
	token, err := s.Lookup(ctx, [sha256.Size]byte(request.SecretSha256))
	return &runtimev1.AuthenticateResponse{Token: token}, err
}

// GetHead implements JournalService.
func (s *Service) GetHead(ctx context.Context, _ *runtimev1.GetHeadRequest) (*runtimev1.GetHeadResponse, error) {
	head, err := s.journal.Head(ctx)
	return &runtimev1.GetHeadResponse{Position: head, JournalId: s.journal.ID(), BusKey: s.journal.BusKey()}, err
}

// ReadJournal implements JournalService.
func (s *Service) ReadJournal(ctx context.Context, request *runtimev1.ReadJournalRequest) (*runtimev1.ReadJournalResponse, error) {
	entries, err := s.journal.After(ctx, request.After)
	return &runtimev1.ReadJournalResponse{Entries: entries}, err
}

func (s *Service) knownPending(ctx context.Context, tenant, id string) (*journal.Pending, error) {
	if err := limits.RequiredName("id", id); err != nil {
		return nil, err
	}
	pending, err := s.journal.Pending(ctx, tenant, id)
	if err == nil && pending == nil {
		err = session.NoPending(id)
	}
	return pending, err
}

// ReadPending implements JournalService.
func (s *Service) ReadPending(ctx context.Context, request *runtimev1.ReadPendingRequest) (*runtimev1.ReadPendingResponse, error) {
	wait, err := limits.Wait(request.Wait)
	if err != nil {
		return nil, err
	}
	watch := s.journal.Watch(journal.PendingKey(request.Tenant, request.Id))
	defer watch.Close()
	resolved := watch.Changed()
	pending, err := s.knownPending(ctx, request.Tenant, request.Id)
	if err == nil && pending.Resolved == nil && wait > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		case <-resolved:
		}
		pending, err = s.knownPending(ctx, request.Tenant, request.Id)
	}
	if err != nil {
		return nil, err
	}
	parked := &runtimev1.Parked{Pending: pending.Action(), Answerers: pending.Parked.Answerers, Asker: pending.Parked.Asker, Rules: pending.Parked.Rules}
	if pending.Resolved == nil && parked.Asker == "" {
		var state *runtimev1.SessionState
		state, err = s.journal.Session(ctx, pending.Key)
		parked.Pending.Queued = state.Queued
	}
	return &runtimev1.ReadPendingResponse{Parked: parked}, err
}

// ReadTrace implements JournalService.
func (s *Service) ReadTrace(ctx context.Context, request *runtimev1.ReadTraceRequest) (*runtimev1.ReadTraceResponse, error) {
	pending, err := s.knownPending(ctx, request.Tenant, request.Id)
	if err != nil {
		return nil, err
	}
	if pending.Parked.Asker == "" {
		trace, err := s.traceTurn(ctx, pending.Key, pending.Parked.Pending.TurnId)
		return &runtimev1.ReadTraceResponse{Trace: trace}, err
	}
	var reported *runtimev1.Entry
	if pending.Reported != 0 {
		reported, err = s.journal.Entry(ctx, pending.Reported)
	}
	return &runtimev1.ReadTraceResponse{Trace: session.TraceAsk(pending, journal.First(reported, (*runtimev1.Event).GetStepFinished))}, err
}

// Resolve implements JournalService.
func (s *Service) Resolve(ctx context.Context, request *runtimev1.ResolveRequest) (*runtimev1.ResolveResponse, error) {
	if request.Decision.GetKind() == nil {
		return nil, fault.Field("kind", "is required: approve or reject")
	}
	reply := &runtimev1.ResolveResponse{}
	once, err := journal.NewOnce(request.Tenant, request.By, request.IdempotencyKey, request, reply)
	if err := cmp.Or(err, limits.RequiredName("id", request.Id), limits.RequiredName("session", request.Session)); err != nil {
		return nil, err
	}
	key := journal.Key{Tenant: request.Tenant, Agent: request.Agent, Session: request.Session}
	if err := s.engine.CheckEdit(ctx, key, request.Id, request.Decision.GetApprove().GetInputJson()); err != nil {
		return nil, err
	}
	for {
		_, err = s.journal.AppendOnce(ctx, key, once, func(tx *journal.Tx) error { return session.Decide(tx, request, reply) })
		if !errors.Is(err, session.ErrOverdue) {
			return reply, err
		}
		// A refused command records nothing, so the expiry that this decision lost to takes an append of its own.
		if err := s.engine.FireTimers(ctx, key, request.Id); err != nil {
			return nil, err
		}
	}
}
