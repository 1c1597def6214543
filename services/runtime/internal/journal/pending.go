package journal

import (
	"context"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Pending is a request and what has come of it.
type Pending struct {
	Key    Key
	Parked *runtimev1.Parked
	// Resolved is nil while it waits.
	Resolved *runtimev1.Resolved
	// Advanced is the latest vote, reminder or escalation, if there has been one.
	Advanced *runtimev1.Advanced
	// Claimed and Reported are the positions of an ask's claim and result, or 0.
	Claimed, Reported int64
}

// Action returns the request as it stands.
func (p *Pending) Action() *supervisev1.PendingAction {
	action := proto.CloneOf(p.Parked.Pending)
	if p.Advanced != nil {
		action.Votes, action.EscalatedTo = p.Advanced.Votes, p.Advanced.EscalatedTo
	}
	if p.Resolved != nil {
		action.Resolution, action.Queued = p.Resolved.Resolution, p.Resolved.Queued
		action.Status = supervisev1.PendingStatus_PENDING_STATUS_ANSWERED
		if action.Resolution.Outcome == supervisev1.Outcome_OUTCOME_RETIRED {
			action.Status = supervisev1.PendingStatus_PENDING_STATUS_RETIRED
		}
	}
	return action
}

// Pending returns one of a tenant's actions, or nil.
func (j *Journal) Pending(ctx context.Context, tenant, id string) (*Pending, error) {
	return j.pending(ctx, j.db, tenant, id)
}

func (j *Journal) pending(ctx context.Context, from sqldb.Reader, tenant, id string) (*Pending, error) {
	var pending Pending
	var parked, advanced, resolved int64
	found, err := sqldb.One(ctx, from, []any{&parked, &advanced, &resolved, &pending.Claimed, &pending.Reported},
		`SELECT parked, advanced, resolved, begun, finished FROM pendings WHERE tenant = $1 AND id = $2`, tenant, id)
	if !found || err != nil {
		return nil, err
	}
	entry, err := j.entry(ctx, from, parked)
	if err != nil {
		return nil, err
	}
	pending.Key = KeyOf(entry)
	pending.Parked = find(entry.Events, func(e *runtimev1.Event) bool { return e.GetParked().GetPending().GetId() == id }).GetParked()
	if advanced != 0 {
		if entry, err = j.entry(ctx, from, advanced); err != nil {
			return nil, err
		}
		for _, event := range entry.Events {
			if event.GetAdvanced().GetPendingId() == id {
				pending.Advanced = event.GetAdvanced()
			}
		}
	}
	if resolved != 0 {
		if entry, err = j.entry(ctx, from, resolved); err != nil {
			return nil, err
		}
		pending.Resolved = ResolvedIn(entry, id)
	}
	return &pending, nil
}

// ResolvedIn returns the end of an action from the entry that holds it.
func ResolvedIn(entry *runtimev1.Entry, pendingID string) *runtimev1.Resolved {
	return find(entry.GetEvents(), func(e *runtimev1.Event) bool { return e.GetResolved().GetPendingId() == pendingID }).GetResolved()
}

// EndedIn returns the end of a turn from the entry that holds it.
func EndedIn(entry *runtimev1.Entry, turnID string) *runtimev1.TurnEnded {
	return find(entry.GetEvents(), func(e *runtimev1.Event) bool { return e.GetTurnEnded().GetTurnId() == turnID }).GetTurnEnded()
}

// First returns an entry's first event of a kind, given that kind's getter.
func First[T any](entry *runtimev1.Entry, kind func(*runtimev1.Event) *T) *T {
	return kind(find(entry.GetEvents(), func(e *runtimev1.Event) bool { return kind(e) != nil }))
}
