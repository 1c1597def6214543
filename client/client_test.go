package client_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/server"
)

// fixture is a client of a real server.
type fixture struct {
	*client.Client
	t      *testing.T
	ctx    context.Context
	config server.Config
	server *server.Server
}

func start(t *testing.T) *fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	f := &fixture{t: t, ctx: ctx, config: server.Config{Data: t.TempDir(), HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", Log: slog.New(slog.DiscardHandler)}}
	var err error
	f.server, err = server.Start(ctx, f.config)
	require.NoError(t, err)
	f.config.GRPC = f.server.GRPCAddr()
	f.Client, err = client.Dial(f.config.GRPC, f.server.AdminToken()+"\n")
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = f.Close()
		_ = f.server.Close()
	})
	return f
}

func (f *fixture) restart() {
	require.NoError(f.t, f.server.Close())
	var err error
	f.server, err = server.Start(f.ctx, f.config)
	require.NoError(f.t, err)
}

func refund(prompt string) *runtimev1.CreateAskRequest {
	return &runtimev1.CreateAskRequest{Agent: "shop", Prompt: prompt, Action: &runtimev1.AskAction{Tool: "refund", InputJson: `{"cents":100}`}}
}

func (f *fixture) ask(prompt string) string {
	reply, err := client.Retry(f.ctx, f.Runtime.CreateAsk, refund(prompt))
	require.NoError(f.t, err)
	return reply.GetPending().GetId()
}

func (f *fixture) approve(id, input string) error {
	_, err := client.Retry(f.ctx, f.Inbox.Decide, &supervisev1.DecideRequest{Id: id, Decision: &supervisev1.Decision{
		Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: input}},
	}})
	return err
}

// gate starts a Gate, and returns once its ask is in the inbox.
func (f *fixture) gate(ctx context.Context, tool client.Tool) (id string, done <-chan error) {
	feed, err := f.WatchInbox(f.ctx, &supervisev1.WatchInboxRequest{})
	require.NoError(f.t, err)
	result := make(chan error, 1)
	go func() { result <- f.Gate(ctx, refund("Refund?"), tool) }()
	event, err := feed.Next()
	require.NoError(f.t, err)
	return event.GetPendingCreated().GetPending().GetId(), result
}

func (f *fixture) mustNotRun(context.Context, json.RawMessage) (json.RawMessage, error) {
	f.t.Error("the tool ran")
	return nil, nil
}

func TestErrorsHaveCodesAndTheWinnersResolution(t *testing.T) {
	f := start(t)
	id := f.ask("Refund?")
	require.NoError(t, f.approve(id, `{"cents":1}`))

	err := f.approve(id, "")
	require.ErrorIs(t, err, client.AlreadyResolved)
	assert.Equal(t, codes.AlreadyExists, status.Code(err))
	lost, _ := errors.AsType[*client.Error](err)
	assert.Equal(t, `{"cents":1}`, lost.Resolution.GetInputJson())
	require.ErrorIs(t, f.approve("nothing", ""), client.NotFound)

	stranger, err := client.Dial(f.config.GRPC, "made-up")
	require.NoError(t, err)
	_, err = stranger.WatchInbox(f.ctx, &supervisev1.WatchInboxRequest{})
	require.ErrorIs(t, err, client.Unauthorized)
	require.NoError(t, stranger.Close())
	_, err = stranger.WaitPending(f.ctx, id)
	require.ErrorIs(t, err, client.ErrClosed)
}

func TestRetryAfterALostReplyWritesOnce(t *testing.T) {
	f := start(t)
	var ids []string
	losesOne := func(ctx context.Context, ask *runtimev1.CreateAskRequest, _ ...grpc.CallOption) (string, error) {
		reply, err := f.Runtime.CreateAsk(ctx, ask)
		if ids = append(ids, reply.GetPending().GetId()); len(ids) == 1 {
			return "", client.Unavailable
		}
		return reply.GetPending().GetId(), err
	}
	id, err := client.Retry(f.ctx, losesOne, refund("Refund?"))
	require.NoError(t, err)
	assert.Equal(t, []string{id, id}, ids)
}

func TestAllCrossesPages(t *testing.T) {
	f := start(t)
	var want, got []string
	for i := range 5 {
		want = append([]string{f.ask(fmt.Sprint("Refund ", i))}, want...)
	}
	request := &supervisev1.ListPendingRequest{Limit: 2}
	for pending, err := range client.All(f.ctx, f.Inbox.ListPending, request) {
		require.NoError(t, err)
		got = append(got, pending.GetId())
	}
	assert.Equal(t, want, got)
	assert.Empty(t, request.GetCursor())
}

func TestFeedsResumeAcrossRestarts(t *testing.T) {
	f := start(t)
	f.ask("Before the feeds")
	inbox, err := f.WatchInbox(f.ctx, &supervisev1.WatchInboxRequest{})
	require.NoError(t, err)
	agent, err := f.WatchAgent(f.ctx, &runtimev1.WatchAgentRequest{Agent: "shop", Kinds: []string{"request"}})
	require.NoError(t, err)
	audit, err := f.WatchAudit(f.ctx, &auditv1.WatchEntriesRequest{Kind: "request"})
	require.NoError(t, err)

	// The first restart comes before any event, when the only cursor is the one from the headers.
	for range 2 {
		f.restart()
		id := f.ask("While the feeds were down")
		change, err := inbox.Next()
		require.NoError(t, err)
		assert.Equal(t, id, change.GetPendingCreated().GetPending().GetId())
		event, err := agent.Next()
		require.NoError(t, err)
		assert.Equal(t, id, event.GetRequestCreated().GetPending().GetId())
		entry, err := audit.Next()
		require.NoError(t, err)
		assert.Equal(t, id, entry.GetPendingId())
	}
}

func TestGateRunsTheEditOnceAcrossARestart(t *testing.T) {
	f := start(t)
	const edit = `{"cents":9007199254740993}`
	keyed := client.WithIdempotencyKey(f.ctx, "order-1")
	var ran []string
	id, done := f.gate(keyed, func(_ context.Context, input json.RawMessage) (json.RawMessage, error) {
		ran = append(ran, string(input))
		return json.RawMessage(`"refunded"`), nil
	})
	f.restart()
	require.NoError(t, f.approve(id, edit))
	require.NoError(t, <-done)
	assert.Equal(t, []string{edit}, ran)
	trace, err := f.Inbox.GetTrace(f.ctx, &supervisev1.GetTraceRequest{Id: id})
	require.NoError(t, err)
	assert.Contains(t, trace.GetTrace().GetSteps()[0].GetResultJson(), "refunded")

	// The same key finds the same ask, but not the same claim.
	require.Error(t, f.Gate(keyed, refund("Refund?"), f.mustNotRun))
}

func TestGateRunsNothingThatWasRejected(t *testing.T) {
	f := start(t)
	id, done := f.gate(f.ctx, f.mustNotRun)
	_, err := f.Inbox.Decide(f.ctx, &supervisev1.DecideRequest{Id: id, Decision: &supervisev1.Decision{
		Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: "Too much"}},
	}})
	require.NoError(t, err)
	refused, ok := errors.AsType[*client.NotApprovedError](<-done)
	require.True(t, ok)
	assert.Equal(t, "Too much", refused.Pending.GetResolution().GetNote())
}

func TestGateWithdrawsWhenItsContextEnds(t *testing.T) {
	f := start(t)
	ctx, cancel := context.WithCancel(f.ctx)
	id, done := f.gate(ctx, f.mustNotRun)
	cancel()
	require.ErrorIs(t, <-done, context.Canceled)
	pending, err := f.WaitPending(f.ctx, id)
	require.NoError(t, err)
	assert.Equal(t, supervisev1.Reason_REASON_WITHDRAWN, pending.GetResolution().GetReason())
}

func TestAReplyOverGRPCsDefaultLimitArrives(t *testing.T) {
	f := start(t)
	big := `"` + strings.Repeat("x", 1400<<10) + `"`
	ask := refund(strings.Repeat("?", 250<<10))
	ask.Action.InputJson = big
	created, err := f.Runtime.CreateAsk(f.ctx, ask)
	require.NoError(t, err)
	id := created.GetPending().GetId()
	require.NoError(t, f.approve(id, big[:len(big)-1]+`y"`))
	// The claim's reply holds the input, the edit, and the edit again as what to run.
	require.NoError(t, f.RunApproved(f.ctx, id, func(_ context.Context, input json.RawMessage) (json.RawMessage, error) {
		assert.Len(t, input, len(big)+1)
		return nil, nil
	}))
}
