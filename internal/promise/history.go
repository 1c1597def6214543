// Package promise judges a recorded history, with one validator for each promise that Reins makes. It is for tests.
//
// A history may hold only the final logs that Collect reads. The more else it holds, the more the validators can prove.
package promise

import (
	"time"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// History is all that is known of one deployment's life.
type History struct {
	Tenants []*Tenant
	// Waiting is nil unless it was measured.
	Waiting *Waiting
	// Secrets has, by name, texts that no tool may learn.
	Secrets map[string]string
	// Touched lists the files outside the workspaces that tools made or changed.
	Touched []string
}

// Tenant is one tenant's part of a history.
type Tenant struct {
	Name string
	Logs

	// Calls has every attempt at a call, and what its client was told.
	Calls []Call
	// InboxWatches and AuditWatches are what watchers received as things happened.
	InboxWatches []Watch[*supervisev1.InboxEvent]
	AuditWatches []Watch[*auditv1.Entry]
	// Ran counts how often each input really ran, by the tools' own account. It is nil if they kept none.
	Ran map[string]int
	// Learned is what the tools wrote down of all that they could read.
	Learned string
	// Turns is how each turn stood at the end. It is nil unless every turn was seen through to its end.
	Turns map[TurnKey]runtimev1.TurnStatus
}

// Logs is what the server showed at the end.
type Logs struct {
	Inbox []*supervisev1.PendingAction
	Feed  []*supervisev1.InboxEvent
	Audit []*auditv1.Entry
}

// Watch is the events that followed a cursor.
type Watch[E any] struct {
	After  string
	Events []E
}

// TurnKey names a turn. Without an ID it names a session.
type TurnKey struct{ Agent, Session, ID string }

// Op is a kind of call.
type Op string

// The calls that a history tells apart.
const (
	Ask      Op = "ask"
	Decide   Op = "decide"
	Withdraw Op = "withdraw"
	Claim    Op = "claim"
	Report   Op = "report"
	// Read looks up one action, by itself or in a list.
	Read     Op = "read"
	Submit   Op = "submit"
	ReadTurn Op = "read turn"
	Cancel   Op = "cancel"
	Reset    Op = "reset"
	// Trespass is any call about one of the tenant's actions with another tenant's token.
	Trespass Op = "trespass"
	Other    Op = "other"
)

// Call is one attempt at a call.
type Call struct {
	Op        Op
	Turn      TurnKey
	PendingID string
	// By is the principal, and Key the idempotency key if there was one.
	By, Key  string
	Decision *supervisev1.Decision
	// Start and End are on one clock for the whole history.
	Start, End time.Duration

	// Code is empty for a success. A timeout is client.Unavailable.
	Code       client.Code
	Resolution *supervisev1.Resolution
	Status     runtimev1.TurnStatus
}

// Unknown reports whether the call may or may not have happened, and may yet.
func (c Call) Unknown() bool { return c.Code == client.Unavailable }

// Waiting is what a number of parked turns added to the runtime's processes.
type Waiting struct {
	Parked                        int
	Owners, Goroutines, Processes int
}
