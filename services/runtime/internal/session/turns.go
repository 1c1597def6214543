// Package session holds the rules of what may happen to a session, as commands on the journal. It does no I/O
// of its own: each function checks the state and emits events.
package session

import (
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// ErrAgentStopped says that the agent must be started before the command is tried again.
var ErrAgentStopped = errors.New("the agent is not started")

// Submit starts a turn, or holds it. A turn id that the session knows names the same turn again.
// chosen says that the caller chose the id, so that it may be known.
func Submit(tx *journal.Tx, turn *runtimev1.TurnSubmitted, chosen bool) error {
	if chosen {
		if known := tx.Turn(turn.TurnId); known != nil {
			first := journal.First(tx.Entry(known.Submitted), (*runtimev1.Event).GetTurnSubmitted)
			if first.GetText() != turn.Text || first.GetBy() != turn.By || !proto.Equal(first.GetOrigin(), turn.Origin) {
				return fault.Field("turnId", "%q already names a different turn of this session", turn.TurnId)
			}
			return nil
		}
	}
	switch {
	case tx.Agent.GetInstance() == "":
		return ErrAgentStopped
	case tx.Session.Queued >= limits.HeldTurns:
		return backedUp("the session holds %d turns, which is the limit; answer its pending action or reset it", limits.HeldTurns)
	}
	tx.Emit(turn)
	if tx.Session.Turn == nil {
		start(tx, turn.TurnId, tx.Position)
	} else {
		announceQueue(tx)
	}
	return nil
}

func start(tx *journal.Tx, id string, submitted int64) {
	started := &runtimev1.TurnStarted{TurnId: id, Submitted: submitted, Plan: tx.Agent.Plan, Instance: tx.Agent.Instance, Settings: tx.Session.Settings}
	started.Lineage = journal.First(tx.Entry(submitted), (*runtimev1.Event).GetTurnSubmitted).GetLineage()
	if !tx.Agent.Portable {
		started.Home = tx.Agent.Home
	}
	tx.Emit(started)
}

func announceQueue(tx *journal.Tx) {
	if ids := journal.PendingIDs(tx.Session.Turn); len(ids) > 0 {
		tx.Emit(&runtimev1.QueueChanged{PendingIds: ids, Queued: tx.Session.Queued})
	}
}

// Steer adds a person's words to the turn that is running or parked.
func Steer(tx *journal.Tx, words *runtimev1.Steered) error {
	if turn := tx.Session.Turn; turn.GetId() == words.TurnId {
		if len(turn.Notes) >= limits.Steers {
			return backedUp("the model has yet to read %d messages, which is the limit", limits.Steers)
		}
		tx.Emit(words)
		return nil
	}
	switch known := tx.Turn(words.TurnId); {
	case known == nil:
		return NoTurn(tx.Key, words.TurnId)
	case known.Ended == 0:
		return fault.Field("turnId", "the turn is still queued; steer it once it runs")
	}
	return fault.Field("turnId", "the turn is over; submit a new one")
}

// backedUp is a refusal that lasts until a person or a model acts, so there is no use in trying again soon.
func backedUp(format string, limit int) error {
	refusal := fault.New(fault.Overloaded, format, limit)
	refusal.RetryAfter = 30 * time.Second
	return refusal
}

// NoTurn is the error for an unknown turn.
func NoTurn(key journal.Key, id string) error {
	return fault.New(fault.NotFound, "session %q of agent %q has no turn %q", key.Session, key.Agent, id)
}

// Ending says how and why a turn ends.
type Ending struct {
	Status runtimev1.TurnStatus
	Error  string
	// Reason is given to the actions that it retires.
	Reason supervisev1.Reason
	By     string
	// Handoff is where a completed turn's conversation goes on.
	Handoff *runtimev1.Handoff
	// Breach is the limit that ends it.
	Breach *runtimev1.Breach
}

// Completed is the ending of a turn whose agent has finished.
func Completed() Ending {
	return Ending{Status: runtimev1.TurnStatus_TURN_STATUS_COMPLETED, Reason: supervisev1.Reason_REASON_SUPERSEDED}
}

// Failed is the ending of a turn that cannot go on.
func Failed(cause string) Ending {
	return Ending{Status: runtimev1.TurnStatus_TURN_STATUS_FAILED, Error: clean(cause, limits.Note), Reason: supervisev1.Reason_REASON_SUPERSEDED}
}

// Cancelled is the ending of a turn that a principal has stopped.
func Cancelled(by, why string) Ending {
	return Ending{Status: runtimev1.TurnStatus_TURN_STATUS_CANCELLED, Error: why, Reason: supervisev1.Reason_REASON_CANCELLED, By: by}
}

// Cancel ends one turn, held or not. A turn that is over stays as it ended.
func Cancel(tx *journal.Tx, id, by string) error {
	ending := Cancelled(by, "cancelled by "+by)
	if tx.Session.Turn.GetId() == id {
		End(tx, ending)
		return nil
	}
	known := tx.Turn(id)
	if known == nil {
		return NoTurn(tx.Key, id)
	}
	if known.Ended == 0 {
		tx.Emit(ending.of(id))
		announceQueue(tx)
	}
	return nil
}

// End ends the session's turn, and starts the next that is held.
func End(tx *journal.Tx, ending Ending) {
	closeTurn(tx, ending)
	if tx.Agent.GetInstance() == "" {
		dropHeld(tx, Cancelled("", "the agent was stopped"))
	}
	for _, next := range tx.Held(min(tx.Session.Queued, 1)) {
		start(tx, next.ID, next.Submitted)
	}
}

// EndAll ends the session's turn and all that are held, and returns how many that was.
func EndAll(tx *journal.Tx, ending Ending) uint32 {
	if tx.Session.Turn == nil {
		return 0
	}
	count := 1 + tx.Session.Queued
	closeTurn(tx, ending)
	dropHeld(tx, ending)
	return count
}

// Reset ends all that the session waits for, and begins a new conversation.
func Reset(tx *journal.Tx, by string) error {
	if tx.Session.First == 0 {
		return NoSession(tx.Key)
	}
	ending := Cancelled(by, "dropped: "+by+" reset the session")
	ending.Reason = supervisev1.Reason_REASON_RESET
	EndAll(tx, ending)
	RetireAsks(tx, ending)
	tx.Emit(&runtimev1.SessionReset{By: by})
	return nil
}

// NoSession is the error for an unknown session.
func NoSession(key journal.Key) error {
	return fault.New(fault.NotFound, "agent %q has no session %q", key.Agent, key.Session)
}

// closeTurn gives each open step its one result, so that no call is left without one.
func closeTurn(tx *journal.Tx, ending Ending) {
	turn := tx.Session.Turn
	for _, step := range turn.Steps {
		if step.Phase == runtimev1.Phase_PHASE_PENDING {
			tx.Emit(&runtimev1.Resolved{
				PendingId: step.PendingId, TurnId: turn.Id, StepId: step.Id, Resolution: ending.retirement(tx), Queued: tx.Session.Queued,
			})
		}
	}
	for len(turn.Steps) > 0 {
		endChild(tx, turn.Steps[0], ending)
		abandon(tx, turn.Steps[0], "its turn ended")
	}
	ended := ending.of(turn.Id)
	ended.LastWords, ended.Handoff = turn.LastWords, ending.Handoff
	ended.Usage, ended.Breach = turn.Meter.GetUsed(), ending.Breach
	answerParent(tx, ended)
	tx.Emit(ended)
}

func dropHeld(tx *journal.Tx, ending Ending) {
	for _, held := range tx.Held(tx.Session.Queued) {
		tx.Emit(ending.of(held.ID))
	}
}

func (e Ending) of(turnID string) *runtimev1.TurnEnded {
	return &runtimev1.TurnEnded{TurnId: turnID, Status: e.Status, Error: e.Error, By: e.By}
}

func (e Ending) retirement(tx *journal.Tx) *supervisev1.Resolution {
	return &supervisev1.Resolution{Outcome: supervisev1.Outcome_OUTCOME_RETIRED, Reason: e.Reason, By: e.By, At: tx.At}
}
