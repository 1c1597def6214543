package client_test

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/test/bufconn"

	"github.com/reins-dev/reins/client"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
)

const hint = 4 * time.Second

// busyFor returns a client of a server that refuses its first calls, and answers the rest with a resolved action.
func busyFor(t *testing.T, refusals int, options ...grpc.DialOption) *client.Client {
	listener := bufconn.Listen(1 << 16)
	server := grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if refusals--; refusals >= 0 {
			return &fault.Error{Code: fault.Overloaded, Message: "busy", RetryAfter: hint}
		}
		_ = stream.SetHeader(metadata.Pairs("reins-cursor", "1"))
		return stream.SendMsg(&supervisev1.GetPendingResponse{Pending: &supervisev1.PendingAction{Resolution: &supervisev1.Resolution{}}})
	}))
	go func() { _ = server.Serve(listener) }()
	c, err := client.Dial("passthrough:///busy", "token", append(options,
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))...)
	require.NoError(t, err)
	t.Cleanup(func() {
		_ = c.Close()
		server.Stop()
	})
	return c
}

func TestEveryWayOfRetryingKeepsToTheServersHint(t *testing.T) {
	request := &supervisev1.GetPendingRequest{}
	for name, call := range map[string]func(*testing.T) (any, error){
		"Retry": func(t *testing.T) (any, error) {
			return client.Retry(t.Context(), busyFor(t, 2).Inbox.GetPending, request)
		},
		"a wait": func(t *testing.T) (any, error) { return busyFor(t, 2).WaitPending(t.Context(), "p") },
		"a feed": func(t *testing.T) (any, error) {
			return busyFor(t, 2).WatchInbox(t.Context(), &supervisev1.WatchInboxRequest{})
		},
		"patience": func(t *testing.T) (any, error) {
			return busyFor(t, 2, client.WithPatience(4*hint)).Inbox.GetPending(t.Context(), request)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			_, err := call(t)
			require.NoError(t, err, name)
			assert.WithinRange(t, time.Now(), began.Add(2*hint), began.Add(3*hint), name)
		})
	}
}

func TestPatienceGivesUpAtOnceOnAHintThatOutlastsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		_, err := busyFor(t, 1, client.WithPatience(hint/2)).Inbox.GetPending(t.Context(), &supervisev1.GetPendingRequest{})
		var refusal *client.Error
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, hint, refusal.RetryAfter)
		assert.Zero(t, time.Since(began))
	})
}
