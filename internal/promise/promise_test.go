package promise_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/promise"
)

const (
	seen, edit = `{"command":"rm -r build"}`, `{"command":"rm -r build/tmp"}`
	secret     = "made-up-token"
	completed  = runtimev1.TurnStatus_TURN_STATUS_COMPLETED
)

// The places of the calls and the audit entries in a sound tenant.
const (
	submit, lostAnswer, loser, retry, read, trespass, end = 0, 1, 2, 3, 4, 5, 6
	requested, decided, begun, finished                   = 0, 1, 2, 3
)

func sum(input string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(input))) }

// sound is a turn whose call ann edits and approves. She hears of it only on a retry, and bob's rejection loses.
func sound(name string) *promise.Tenant {
	id, turn := "p-"+name, promise.TurnKey{Agent: "fixer", Session: "main", ID: "t"}
	resolution := func() *supervisev1.Resolution {
		return &supervisev1.Resolution{Outcome: supervisev1.Outcome_OUTCOME_ANSWERED, Decision: supervisev1.DecisionKind_DECISION_KIND_APPROVE, By: "ann", InputJson: edit}
	}
	parked := &supervisev1.PendingAction{Id: id, Agent: turn.Agent, Session: turn.Session, TurnId: turn.ID, Action: &supervisev1.Action{InputJson: seen}}
	final := proto.CloneOf(parked)
	final.Resolution = resolution()
	approval := &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: edit}}}
	rejection := &supervisev1.Decision{Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{}}}
	t := &promise.Tenant{
		Name: name, Ran: map[string]int{edit: 1}, Turns: map[promise.TurnKey]runtimev1.TurnStatus{turn: completed},
		Calls: []promise.Call{
			submit:     {Op: promise.Submit, Turn: turn, Status: runtimev1.TurnStatus_TURN_STATUS_RUNNING},
			lostAnswer: {Op: promise.Decide, PendingID: id, By: "ann", Key: "k", Decision: approval, Code: client.Unavailable},
			loser:      {Op: promise.Decide, PendingID: id, By: "bob", Decision: rejection, Code: client.AlreadyResolved, Resolution: resolution()},
			retry:      {Op: promise.Decide, PendingID: id, By: "ann", Key: "k", Decision: approval, Resolution: resolution()},
			read:       {Op: promise.Read, PendingID: id, Resolution: resolution()},
			trespass:   {Op: promise.Trespass, PendingID: id, Code: client.NotFound},
			end:        {Op: promise.ReadTurn, Turn: turn, Status: completed},
		},
	}
	t.Inbox = []*supervisev1.PendingAction{final}
	t.Feed = []*supervisev1.InboxEvent{
		{Change: &supervisev1.InboxEvent_PendingCreated{PendingCreated: &supervisev1.PendingCreated{Pending: parked}}},
		{Change: &supervisev1.InboxEvent_PendingUpdated{PendingUpdated: &supervisev1.PendingUpdated{PendingId: id}}},
		{Change: &supervisev1.InboxEvent_PendingResolved{PendingResolved: &supervisev1.PendingResolved{PendingId: id, Resolution: resolution()}}},
	}
	t.Audit = []*auditv1.Entry{
		requested: {Kind: &auditv1.Entry_RequestCreated{RequestCreated: &auditv1.Request{Input: &auditv1.Content{Sha256: sum(seen)}}}},
		decided: {Actor: "ann", Kind: &auditv1.Entry_RequestDecided{RequestDecided: &auditv1.Decision{
			Decision: supervisev1.DecisionKind_DECISION_KIND_APPROVE, Input: &auditv1.Content{Sha256: sum(edit)},
		}}},
		begun:    {Kind: &auditv1.Entry_ExecutionBegun{ExecutionBegun: &auditv1.Execution{InputSha256: sum(edit)}}},
		finished: {Kind: &auditv1.Entry_ExecutionFinished{ExecutionFinished: &auditv1.Execution{InputSha256: sum(edit), Outcome: auditv1.Outcome_OUTCOME_DONE}}},
	}
	for i := range t.Calls {
		t.Calls[i].Start, t.Calls[i].End = time.Duration(2*i), time.Duration(2*i+1)
	}
	for i, event := range t.Feed {
		event.Cursor = strconv.Itoa(i + 1)
	}
	for _, entry := range t.Audit {
		entry.Tenant, entry.PendingId, entry.CallId = name, id, "c"
	}
	relog(t, requested, decided, begun, finished)
	t.InboxWatches = []promise.Watch[*supervisev1.InboxEvent]{{After: "1", Events: slices.Clone(t.Feed[1:])}}
	t.AuditWatches = []promise.Watch[*auditv1.Entry]{{After: promise.Beginning, Events: slices.Clone(t.Audit)}}
	return t
}

// relog rewrites the audit log from its own entries, with sound numbers.
func relog(t *promise.Tenant, places ...int) {
	var log []*auditv1.Entry
	for i, place := range places {
		log = append(log, proto.CloneOf(t.Audit[place]))
		log[i].Seq = int64(i + 1)
	}
	t.Audit = log
}

func soundHistory() *promise.History {
	return &promise.History{
		Tenants: []*promise.Tenant{sound("ours"), sound("theirs")},
		Waiting: &promise.Waiting{Parked: 60, Goroutines: 3}, Secrets: map[string]string{"the token": secret},
	}
}

func TestASoundHistoryPasses(t *testing.T) {
	require.NoError(t, promise.Check(soundHistory()))
}

func TestAVoteIsNoWinUntilTheQuorum(t *testing.T) {
	history := soundHistory()
	ours := history.Tenants[0]
	ours.Inbox[0].Quorum = proto.Uint32(2)
	vote := promise.Call{Op: promise.Decide, PendingID: ours.Inbox[0].Id, By: "cy", Decision: ours.Calls[retry].Decision, End: 1}
	ours.Calls = append(ours.Calls, vote)
	require.NoError(t, promise.OneWinner(history))
	vote.Start, vote.End = time.Hour, 2*time.Hour
	ours.Calls = append(ours.Calls, vote)
	require.ErrorContains(t, promise.OneWinner(history), "One winner is broken", "a vote was taken after the end")
}

func TestEachValidatorCatchesAPlantedFault(t *testing.T) {
	type tenant = *promise.Tenant
	for name, faults := range map[string]map[string]func(tenant){
		"Gated": {
			"a run before its approval": func(t tenant) { relog(t, requested, begun, decided, finished) },
			"a run after a rejection": func(t tenant) {
				t.Audit[decided].GetRequestDecided().Decision = supervisev1.DecisionKind_DECISION_KIND_REJECT
			},
			"too few votes":               func(t tenant) { t.Inbox[0].Quorum = proto.Uint32(2) },
			"the requester's approval":    func(t tenant) { t.Inbox[0].Excluded = []string{"ann"} },
			"an approval at the deadline": func(t tenant) { t.Inbox[0].ExpiresAt = &timestamppb.Timestamp{} },
			"an edit that a voter did not see": func(t tenant) {
				t.Inbox[0].Quorum, t.Inbox[0].Votes = proto.Uint32(2), []*supervisev1.Vote{{By: "cy"}, {By: "ann"}}
			},
			"a run that no log shows": func(t tenant) { t.Ran["other"]++ },
		},
		"Exact": {
			"the edit is ignored":  func(t tenant) { t.Audit[begun].GetExecutionBegun().InputSha256 = sum(seen) },
			"a second beginning":   func(t tenant) { relog(t, requested, decided, begun, begun, finished) },
			"a silent second run":  func(t tenant) { t.Ran[edit]++ },
			"a result with no run": func(t tenant) { clear(t.Ran) },
		},
		"Durable": {
			"a lost decision": func(t tenant) { t.Inbox[0].Resolution = nil },
			"a lost ask":      func(t tenant) { t.Calls = append(t.Calls, promise.Call{Op: promise.Ask, PendingID: "p-lost"}) },
			"a lost vote":     func(t tenant) { t.Calls[retry].Resolution = nil },
			"a lost turn":     func(t tenant) { clear(t.Turns) },
			"a lost reset":    func(t tenant) { t.Calls = append(t.Calls, promise.Call{Op: promise.Reset}) },
			"a lost claim": func(t tenant) {
				t.Calls[read].Op = promise.Claim
				relog(t, requested, decided, finished)
			},
			"a changed ending":           func(t tenant) { t.Calls[end].Status = runtimev1.TurnStatus_TURN_STATUS_CANCELLED },
			"an approval with no effect": func(t tenant) { relog(t, requested, decided) },
		},
		"One winner": {
			"two winners":                 func(t tenant) { t.Calls[loser].Code = "" },
			"a second win with a new key": func(t tenant) { t.Calls[retry].Key = "other" },
			"a retry that loses":          func(t tenant) { t.Calls[retry].Code = client.AlreadyResolved },
			"a loser told of no winner":   func(t tenant) { t.Calls[loser].Resolution = nil },
			"a loss to a later call":      func(t tenant) { t.Calls = slices.Delete(t.Calls, lostAnswer, lostAnswer+1) },
		},
		"Whole feed": {
			"a missing event":            func(t tenant) { t.Feed, t.InboxWatches = t.Feed[:2], nil },
			"events out of order":        func(t tenant) { t.Feed[1], t.Feed[2], t.InboxWatches = t.Feed[2], t.Feed[1], nil },
			"a cursor given twice":       func(t tenant) { t.Feed[2].Cursor = "2" },
			"a gap on resuming":          func(t tenant) { t.InboxWatches[0].Events = t.Feed[2:] },
			"a repeat on resuming":       func(t tenant) { t.InboxWatches[0].Events = t.Feed },
			"a gap in an audit feed":     func(t tenant) { t.AuditWatches[0].Events = t.Audit[1:] },
			"a vote that the feed lacks": func(t tenant) { t.Inbox[0].Votes = []*supervisev1.Vote{{By: "ann"}} },
			"a stale read":               func(t tenant) { t.Calls[read].Resolution = nil },
		},
		"Audited": {
			"a missing request":     func(t tenant) { relog(t, decided, begun, finished) },
			"a decision twice":      func(t tenant) { relog(t, requested, decided, decided, begun, finished) },
			"a result twice":        func(t tenant) { relog(t, requested, decided, begun, finished, finished) },
			"an unlogged execution": func(t tenant) { relog(t, requested, decided, finished) },
			"an unlogged vote":      func(t tenant) { t.Inbox[0].Votes = []*supervisev1.Vote{{By: "ann"}} },
			"the wrong decider":     func(t tenant) { t.Audit[decided].Actor = "bob" },
			"a gap in the numbers":  func(t tenant) { t.Audit[finished].Seq++ },
		},
		"Confined": {
			"a secret in a tool's notes": func(t tenant) { t.Learned = "TOKEN=" + secret },
			"a secret in a result": func(t tenant) {
				t.Audit[finished].GetExecutionFinished().Result = &auditv1.Content{ValueJson: `"` + secret + `"`}
			},
		},
		"Separate": {
			"another's action":      func(t tenant) { t.Inbox = append(t.Inbox, sound("theirs").Inbox...) },
			"another's event":       func(t tenant) { t.Feed = append(t.Feed, sound("theirs").Feed...) },
			"another's entry":       func(t tenant) { t.Audit[begun].Tenant = "theirs" },
			"a telling refusal":     func(t tenant) { t.Calls[trespass].Code = client.Forbidden },
			"a shared key's answer": func(t tenant) { t.Calls[retry].PendingID = "p-theirs" },
		},
	} {
		for fault, plant := range faults {
			t.Run(name+"/"+fault, func(t *testing.T) {
				history := soundHistory()
				plant(history.Tenants[0])
				require.ErrorContains(t, promise.Check(history), name+" is broken")
			})
		}
	}
	require.ErrorContains(t, promise.Check(&promise.History{Touched: []string{"config.yaml"}}), "Confined is broken")
	for _, held := range []promise.Waiting{{Parked: 60, Owners: 1}, {Parked: 60, Goroutines: 60}, {Parked: 60, Processes: 1}} {
		require.ErrorContains(t, promise.Check(&promise.History{Waiting: &held}), "Cheap to wait is broken")
	}
}

func TestOnlyATurnThatFailsRetiresItsActionsUnasked(t *testing.T) {
	retired := &supervisev1.Resolution{Outcome: supervisev1.Outcome_OUTCOME_RETIRED, Reason: supervisev1.Reason_REASON_SUPERSEDED}
	after := func(status runtimev1.TurnStatus) error {
		tenant := &promise.Tenant{Calls: []promise.Call{
			{Op: promise.Decide, PendingID: "p", Start: 1, End: 2, Code: client.AlreadyResolved, Resolution: retired},
			{Op: promise.ReadTurn, Turn: promise.TurnKey{Agent: "a", Session: "s", ID: "t"}, Start: 3, End: 4, Status: status},
		}}
		tenant.Inbox = []*supervisev1.PendingAction{{Id: "p", Agent: "a", Session: "s", TurnId: "t", Resolution: retired}}
		return promise.OneWinner(&promise.History{Tenants: []*promise.Tenant{tenant}})
	}
	require.NoError(t, after(runtimev1.TurnStatus_TURN_STATUS_FAILED))
	require.ErrorContains(t, after(runtimev1.TurnStatus_TURN_STATUS_COMPLETED), "no order explains")
}
