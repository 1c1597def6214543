package journal

import (
	"cmp"
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Command decides what to append, by calling Emit. If it returns an error, nothing that it emitted happens.
// It runs inside the writer while every other append waits, so it does no slow work.
type Command func(*Tx) error

// Tx is a command's view of one session or agent, with no other writer at work. Entry and Turn see the
// command's own events, and the other look-ups do not. When one fails, it returns nothing and the append fails whatever the command does next.
type Tx struct {
	Key      Key
	Position int64
	At       *timestamppb.Timestamp
	// Session and Agent follow the command's events. Session.First is 0 before a session's first entry, and
	// Agent is nil if there is no plan.
	Session *runtimev1.SessionState
	Agent   *runtimev1.AgentState

	// ctx is the batch's, and caller the append's, which only carries its trace.
	ctx, caller context.Context
	batch       *batch
	events      []*runtimev1.Event
	tokenHash   []byte
	followUps   []*write
	err         error
}

var eventFields = func() map[protoreflect.MessageDescriptor]protoreflect.FieldDescriptor {
	byType := map[protoreflect.MessageDescriptor]protoreflect.FieldDescriptor{}
	fields := (*runtimev1.Event)(nil).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		byType[fields.Get(i).Message()] = fields.Get(i)
	}
	return byType
}()

// Emit adds a fact to the entry. It is one of the kinds of runtimev1.Event, and is not changed afterwards.
func (tx *Tx) Emit(fact proto.Message) {
	event := &runtimev1.Event{}
	message := fact.ProtoReflect()
	event.ProtoReflect().Set(eventFields[message.Descriptor()], protoreflect.ValueOfMessage(message))
	tx.events = append(tx.events, event)
	if tx.Key.Session != "" {
		applyToSession(tx.Session, tx.Position, event)
	} else {
		tx.Agent = applyToAgent(tx.Agent, tx.Position, event)
	}
}

// Then runs a command on another session right after this one, in the same transaction. It must not fail.
func (tx *Tx) Then(key Key, command Command) {
	tx.followUps = append(tx.followUps, &write{ctx: tx.caller, key: key, command: command})
}

// EmitToken emits a TokenCreated, and stores the hash of its secret outside the journal.
func (tx *Tx) EmitToken(created *runtimev1.TokenCreated, hash []byte) {
	tx.Emit(created)
	tx.tokenHash = hash
}

// assign gives a turn that has just become runnable to a replica. A turn that follows a running one stays with
// its replica, which ends the one before it starts the other.
func (tx *Tx) assign(previousOwner, self string) {
	turn := tx.Session.GetTurn()
	if turn == nil || Parked(turn) || turn.Runner != "" && previousOwner != "" {
		return
	}
	if replica := cmp.Or(turn.Home, previousOwner, self); replica != turn.Runner {
		tx.Emit(&runtimev1.TurnAssigned{TurnId: turn.Id, Replica: replica})
	}
}

func keep[T any](tx *Tx, value T, err error) T {
	if err != nil {
		var nothing T
		tx.err = cmp.Or(tx.err, err)
		return nothing
	}
	return value
}

// Entry returns an earlier entry, or this one so far.
func (tx *Tx) Entry(position int64) *runtimev1.Entry {
	if position == tx.Position {
		return &runtimev1.Entry{Position: position, At: tx.At, Events: tx.events}
	}
	entry, err := tx.batch.journal.entry(tx.ctx, tx.batch.sql, position)
	return keep(tx, entry, err)
}

// Turn returns one of the session's turns, or nil.
func (tx *Tx) Turn(id string) *Turn {
	own := tx.Entry(tx.Position)
	if First(own, (*runtimev1.Event).GetTurnSubmitted).GetTurnId() == id {
		return &Turn{ID: id, Submitted: tx.Position}
	}
	turn, err := readTurn(tx.ctx, tx.batch.sql, tx.Session.First, id)
	if turn != nil && EndedIn(own, id) != nil {
		turn.Ended = tx.Position
	}
	return keep(tx, turn, err)
}

// Held returns the oldest of the session's held turns.
func (tx *Tx) Held(most uint32) []*Turn {
	if most == 0 {
		return nil
	}
	turns, err := sqldb.All(tx.ctx, tx.batch.sql, scanTurn,
		selectTurns+`WHERE session = $1 AND held ORDER BY submitted LIMIT $2`, tx.Session.First, int64(most))
	return keep(tx, turns, err)
}

// Pending returns one of the tenant's actions, or nil.
func (tx *Tx) Pending(id string) *Pending {
	pending, err := tx.batch.journal.pending(tx.ctx, tx.batch.sql, tx.Key.Tenant, id)
	return keep(tx, pending, err)
}

// OpenAsks returns the ids of the session's pending asks.
func (tx *Tx) OpenAsks() []string {
	ids, err := sqldb.All(tx.ctx, tx.batch.sql, scanText,
		`SELECT id FROM pendings WHERE open_in = $1 AND open_in <> 0 ORDER BY parked`, tx.Session.First)
	return keep(tx, ids, err)
}

// Token returns one of the tenant's tokens, or nil.
func (tx *Tx) Token(id string) *runtimev1.Token {
	token, err := readOne[runtimev1.Token](tx.ctx, tx.batch.sql, `SELECT token FROM tokens WHERE tenant = $1 AND id = $2`, tx.Key.Tenant, id)
	return keep(tx, token, err)
}

// TokenByHash returns any tenant's token, or nil.
func (tx *Tx) TokenByHash(hash []byte) *runtimev1.Token {
	token, err := readOne[runtimev1.Token](tx.ctx, tx.batch.sql, selectTokenByHash, hash)
	return keep(tx, token, err)
}

// Tokens returns all of the tenant's tokens.
func (tx *Tx) Tokens() []*runtimev1.Token {
	tokens, err := sqldb.All(tx.ctx, tx.batch.sql, scanMessage[runtimev1.Token], `SELECT token FROM tokens WHERE tenant = $1`, tx.Key.Tenant)
	return keep(tx, tokens, err)
}
