package supervise

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
)

func approve(input string, forSession bool) *supervisev1.Decision {
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: input, ForSession: forSession}}}
}

func reject(note string) *supervisev1.Decision {
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: note}}}
}

// The service in these tests is not run, so they also show that a decision needs no index.
func TestADecisionMustFitItsRequest(t *testing.T) {
	const schema = `{"type":"object","properties":{"n":{"type":"integer","maximum":9007199254740993}},"required":["n"]}`
	var (
		fixed    = &supervisev1.PendingAction{Action: &supervisev1.Action{Tool: "shell"}}
		editable = &supervisev1.PendingAction{Action: &supervisev1.Action{Tool: "pay"}, Editable: true, SchemaJson: schema}
		question = &supervisev1.PendingAction{Editable: true, SchemaJson: schema}
		askUser  = &supervisev1.PendingAction{Action: &supervisev1.Action{Tool: "ask_user"}, Editable: true, SchemaJson: `{"type":"string"}`}
		yesOrNo  = &supervisev1.PendingAction{Editable: true, SchemaJson: `{"type":"boolean"}`}
		open     = &supervisev1.PendingAction{Editable: true}
	)
	misspelt := approve("", false)
	misspelt.GetApprove().ProtoReflect().SetUnknown([]byte{9 << 3, 1})
	w := newWorld(t)
	s := w.open(sqldb.Location{Dir: t.TempDir()})
	for i, c := range []struct {
		action   *supervisev1.PendingAction
		decision *supervisev1.Decision
		refusal  string
	}{
		{fixed, approve("", false), ""},
		{fixed, approve("", true), ""},
		{fixed, reject("no"), ""},
		{fixed, nil, "kind: must be"},
		{fixed, misspelt, "decision: has a field"},
		{fixed, approve("null", false), "input: this action cannot be edited"},
		{fixed, reject(strings.Repeat("x", limits.Note+1)), "note: 65537 bytes"},
		{editable, approve("", false), ""},
		{editable, approve(`{"n":9007199254740993}`, false), ""},
		{editable, approve(`{"n":9007199254740994}`, false), "input: does not match the schema"},
		{editable, approve(`{"n":1,"n":2}`, false), "input: is not valid JSON"},
		{editable, approve(`{"n":1}`, true), "forSession: cannot go with an input"},
		{open, approve(`"`+strings.Repeat("x", limits.Input)+`"`, false), "input: 1572866 bytes"},
		{question, approve("", false), "input: is required"},
		{question, approve(`{"n":1}`, false), ""},
		{question, reject(""), ""},
		{askUser, approve("", false), "input: is required"},
		{askUser, approve(`"blue"`, false), ""},
		{yesOrNo, approve("", false), ""},
		{yesOrNo, approve("false", false), ""},
		{open, approve("", false), ""},
		{open, approve("", true), "forSession: cannot go with a question"},
	} {
		w.resolves = nil
		reply, err := s.Decide(w.as("acme"), &supervisev1.DecideRequest{Id: w.park("acme", c.action), Decision: c.decision})
		if c.refusal == "" {
			require.NoError(t, err, i)
			assert.Equal(t, answered, reply.GetPending().GetStatus(), i)
		} else {
			assert.ErrorContains(t, err, c.refusal, i)
			assert.Empty(t, w.resolves, i)
		}
	}
}

func TestWhoMayAnswer(t *testing.T) {
	user := func(name string) *supervisev1.Answerers { return &supervisev1.Answerers{User: name} }
	group := func(name string) *supervisev1.Answerers { return &supervisev1.Answerers{Policy: name} }
	token := func(name, scope string, groups ...string) *runtimev1.Token {
		return &runtimev1.Token{Name: name, Tenant: "acme", Scopes: []string{scope}, Groups: groups}
	}
	type all = []*supervisev1.Answerers
	w := newWorld(t)
	s := w.open(sqldb.Location{Dir: t.TempDir()})
	for i, c := range []struct {
		answerers all
		token     *runtimev1.Token
		refusal   fault.Code
	}{
		{nil, token("ana", "decide"), ""},
		{all{user("ana")}, token("ana", "decide"), ""},
		{all{user("ana")}, token("Ana", "decide", "ana"), fault.Forbidden},
		{all{user("ana")}, token("root", "admin"), fault.Forbidden},
		{all{group("ops")}, token("ana", "decide", "dev", "ops"), ""},
		{all{group("ops")}, token("ops", "admin"), fault.Forbidden},
		{all{group("ops"), user("ana")}, token("ana", "decide", "ops"), ""},
		{all{group("ops"), user("ana")}, token("ana", "decide"), fault.Forbidden},
		{all{group("ops"), user("ana")}, token("bo", "decide", "ops"), fault.Forbidden},
		{all{{}}, token("ana", "admin", ""), fault.Forbidden},
		{nil, token("bot", "decide"), fault.Forbidden},
		{all{user("bot")}, token("bot", "decide"), fault.Forbidden},
		{nil, token("bot", "admin"), ""},
		{nil, &runtimev1.Token{Name: "ana", Tenant: "acme", Scopes: []string{"admin"}, Agents: []string{"b"}}, fault.NotFound},
		{nil, &runtimev1.Token{Name: "ana", Tenant: "other", Scopes: []string{"admin"}}, fault.NotFound},
	} {
		for _, overheard := range []bool{false, true} {
			w.resolves = nil
			id := w.parkRequest("acme", &runtimev1.Parked{Pending: &supervisev1.PendingAction{Agent: "a"}, Answerers: c.answerers, Asker: "bot"})
			if key := (parkKey{"acme", id}); overheard {
				s.recent.Add(key, w.requests[key])
			}
			_, err := s.Decide(journaltest.As(t, c.token), &supervisev1.DecideRequest{Id: id, Decision: reject("")})
			if c.refusal == "" {
				assert.NoError(t, err, i)
			} else {
				assert.True(t, fault.Is(err, c.refusal), "%d: %v", i, err)
				assert.Empty(t, w.resolves, i)
			}
		}
	}
}

func TestTheRuntimeGetsEveryCheckedDecisionWithItsKey(t *testing.T) {
	w := newWorld(t)
	s := w.start(sqldb.Location{Dir: t.TempDir()})
	id := w.park("acme", &supervisev1.PendingAction{Agent: "a", Session: "s", Editable: true})
	w.hold("acme", id)
	ctx := metadata.NewIncomingContext(w.as("acme"), metadata.Pairs("idempotency-key", "k1"))
	for range 2 {
		reply, err := s.Decide(ctx, &supervisev1.DecideRequest{Id: id, Decision: approve(`{ "z": 1.10, "a": 9007199254740993 }`, false)})
		require.NoError(t, err)
		assert.EqualValues(t, 1, reply.GetPending().GetQueued())
		require.NoError(t, s.projector.Sync(ctx))
	}
	require.Len(t, w.resolves, 2, "a retry is the runtime's to recognise")
	got := w.resolves[1]
	assert.Equal(t, []string{"acme", "a", "s", id, "ana", "k1", `{"z":1.10,"a":9007199254740993}`}, []string{
		got.GetTenant(), got.GetAgent(), got.GetSession(), got.GetId(), got.GetBy(), got.GetIdempotencyKey(), got.GetDecision().GetApprove().GetInputJson(),
	})
}

func TestAHiddenActionLooksAbsentAndCannotBeWaitedOn(t *testing.T) {
	w := newWorld(t)
	s := w.open(sqldb.Location{Dir: t.TempDir()})
	id := w.parkRequest("acme", &runtimev1.Parked{Pending: &supervisev1.PendingAction{Agent: "a"}, Asker: "bot"})
	asker := func(name string) *runtimev1.Token {
		return &runtimev1.Token{Name: name, Tenant: "acme", Scopes: []string{"ask"}}
	}
	request := &supervisev1.GetPendingRequest{Id: id, Wait: durationpb.New(time.Minute)}
	_, absent := s.GetPending(w.as("other"), &supervisev1.GetPendingRequest{Id: id})
	require.True(t, fault.Is(absent, fault.NotFound))

	_, err := s.GetPending(journaltest.As(t, asker("rival")), request)
	assert.Equal(t, absent, err)
	_, err = s.GetPending(w.as("acme", "b"), request)
	assert.Equal(t, absent, err)
	_, err = s.GetTrace(w.as("acme", "b"), &supervisev1.GetTraceRequest{Id: id})
	assert.Equal(t, absent, err)
	assert.Zero(t, w.waits)

	own, err := s.GetPending(journaltest.As(t, asker("bot")), request)
	require.NoError(t, err)
	assert.Equal(t, id, own.GetPending().GetId())
	assert.Equal(t, 1, w.waits)
	traced, err := s.GetTrace(w.as("acme", "a"), &supervisev1.GetTraceRequest{Id: id})
	require.NoError(t, err)
	assert.Equal(t, "the prompt", traced.GetTrace().GetPrompt())
}
