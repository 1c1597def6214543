package gateway_test

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
)

func created(n int) proto.Message {
	at := &timestamppb.Timestamp{Seconds: 1900000000}
	return &supervisev1.WatchInboxResponse{Event: &supervisev1.InboxEvent{Cursor: strconv.Itoa(n), At: at,
		Change: &supervisev1.InboxEvent_PendingCreated{PendingCreated: &supervisev1.PendingCreated{Pending: &supervisev1.PendingAction{
			Id: "p", Agent: "a", Session: "s", TurnId: "t", InputId: "i", Prompt: "Run it?\n\nid: 9", ParkedAt: at,
			Status: supervisev1.PendingStatus_PENDING_STATUS_PENDING,
			Action: &supervisev1.Action{Tool: "shell", InputJson: "{\"command\":\n\"ls\"}", CallId: "c"},
		}}},
	}}
}

// feed starts at cursor 0, sends count events, and ends as end does.
func feed(count int, event func(int) proto.Message, end func(context.Context) error) func(grpc.ServerStream) error {
	return func(stream grpc.ServerStream) error {
		err := stream.SendHeader(metadata.Pairs("reins-cursor", "0"))
		for n := 1; n <= count && err == nil; n++ {
			err = stream.SendMsg(event(n))
		}
		if err != nil {
			return err
		}
		return end(stream.Context())
	}
}

func revoked(context.Context) error  { return fault.New(fault.Unauthorized, "the token was revoked") }
func finished(context.Context) error { return nil }

func TestStreamsKeepOrderAndEndWithTheirError(t *testing.T) {
	const count, last = 2000, `{"error":"unauthorized","message":"the token was revoked"}`
	f := start(t, feed(count, created, revoked))

	got := f.do("GET /v1/events", "")
	assert.Equal(t, "application/x-ndjson", got.header.Get("Content-Type"))
	lines := strings.Split(got.body, "\n")
	require.Len(t, lines, count+1)
	assert.Equal(t, last, lines[count])

	got = f.do("GET /v1/events", "", "Accept", "application/json;q=0.5, text/event-stream")
	assert.Equal(t, "text/event-stream", got.header.Get("Content-Type"))
	blocks := strings.Split(got.body, "\n\n")
	require.Len(t, blocks, count+2)
	assert.Equal(t, ": open\nid: 0", blocks[0])
	assert.Equal(t, "event: error\ndata: "+last+"\n", blocks[count+1])

	for n := 1; n <= count; n++ {
		require.True(t, strings.HasPrefix(lines[n-1], fmt.Sprintf(`{"kind":"pending.created","cursor":"%d",`, n)), lines[n-1])
		require.Equal(t, fmt.Sprintf("id: %d\ndata: %s", n, lines[n-1]), blocks[n])
	}
}

func TestAnAuditEntrysIDIsItsSeq(t *testing.T) {
	entry := func(int) proto.Message { return &auditv1.WatchEntriesResponse{Entry: &auditv1.Entry{Seq: 41}} }
	got := start(t, feed(1, entry, finished)).do("GET /v1/audit/events", "", "Accept", "text/event-stream")
	assert.Contains(t, got.body, "\nid: 41\ndata: {")
}

func TestHeadersComeBeforeAnyEventAndLeavingEndsTheRPC(t *testing.T) {
	ended := make(chan struct{})
	f := start(t, feed(0, nil, func(ctx context.Context) error {
		<-ctx.Done()
		close(ended)
		return nil
	}))
	header, body := f.open("/v1/agents/a/events?kinds=turn,request&kinds=sandbox&cursor=3", "Last-Event-ID", "8")
	assert.Equal(t, "0", header.Get("Reins-Cursor"))
	f.requireSent("WatchAgent", `{"agent":"a","kinds":["turn","request","sandbox"],"cursor":"8"}`)
	require.NoError(t, body.Close())
	<-ended
}

func TestOnlySSEHasHeartbeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := start(t, feed(0, nil, func(context.Context) error { time.Sleep(25 * time.Second); return nil }))
		assert.Equal(t, ": open\nid: 0\n\n: heartbeat\n\n: heartbeat\n", f.do("GET /v1/events", "", "Accept", "text/event-stream").body)
		assert.Empty(t, f.do("GET /v1/events", "").body)
	})
}

// BenchmarkFeed counts the service's and the client's work too.
func BenchmarkFeed(b *testing.B) {
	_, body := start(b, feed(b.N, created, finished)).open("/v1/events", "Accept", "text/event-stream")
	_, err := io.Copy(io.Discard, body)
	require.NoError(b, err)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
}
