package gateway_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/gateway"
)

func forwarded(t *testing.T, answer func(grpc.ServerStream) error) (context.Context, *grpc.ClientConn, *fixture) {
	f := &fixture{TB: t, calls: make(chan received, 10)}
	inner, backend := dial(t, services(f.calls, answer))
	outer, _ := dial(t, gateway.Forward(inner))
	f.backend = backend
	return metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token, "idempotency-key", "k"), outer, f
}

func TestForwardKeepsACallWhole(t *testing.T) {
	want := &supervisev1.GetPendingResponse{Pending: &supervisev1.PendingAction{Id: "p", SchemaJson: `{"b":1.0,"a":2}`}}
	ctx, conn, f := forwarded(t, func(stream grpc.ServerStream) error {
		_, limited := stream.Context().Deadline()
		assert.True(t, limited)
		assert.NoError(t, stream.SetHeader(metadata.Pairs("first", "1")))
		stream.SetTrailer(metadata.Pairs("last", "2"))
		return stream.SendMsg(want)
	})
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	var header, trailer metadata.MD
	request := &supervisev1.GetPendingRequest{Id: "p"}
	got, err := supervisev1.NewSuperviseServiceClient(conn).GetPending(ctx, request, grpc.Header(&header), grpc.Trailer(&trailer))
	require.NoError(t, err)
	assert.True(t, proto.Equal(want, got))
	assert.Equal(t, []string{"1"}, header["first"])
	assert.Equal(t, []string{"2"}, trailer["last"])
	call := <-f.calls
	assert.True(t, proto.Equal(request, call.request))
	assert.Equal(t, []string{"k"}, call.metadata["idempotency-key"])
}

func TestForwardKeepsErrorsAndHidesTheRest(t *testing.T) {
	ctx, conn, f := forwarded(t, func(grpc.ServerStream) error {
		return &fault.Error{Code: fault.AlreadyResolved, Message: "late", Resolution: &supervisev1.Resolution{By: "ana"}}
	})
	_, err := runtimev1.NewJournalServiceClient(conn).GetHead(ctx, &runtimev1.GetHeadRequest{})
	assert.Equal(t, codes.Unimplemented, status.Code(err))
	assert.Empty(t, f.calls)

	inbox := supervisev1.NewSuperviseServiceClient(conn)
	_, err = inbox.Decide(ctx, &supervisev1.DecideRequest{})
	assert.Equal(t, codes.AlreadyExists, status.Code(err))
	assert.Equal(t, "ana", fault.From(err).Resolution.GetBy())

	f.backend.Stop()
	_, err = inbox.Decide(ctx, &supervisev1.DecideRequest{})
	assert.Equal(t, codes.Unavailable, status.Code(err))
	assert.Equal(t, "the service is unavailable; try again", status.Convert(err).Message())
}

func TestForwardStreams(t *testing.T) {
	released, ended := make(chan struct{}), make(chan struct{})
	ctx, conn, _ := forwarded(t, feed(3, func(n int) proto.Message { <-released; return created(n) }, func(ctx context.Context) error {
		<-ctx.Done()
		close(ended)
		return nil
	}))
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := supervisev1.NewSuperviseServiceClient(conn).WatchInbox(ctx, &supervisev1.WatchInboxRequest{})
	require.NoError(t, err)
	header, err := stream.Header()
	require.NoError(t, err)
	assert.Equal(t, []string{"0"}, header["reins-cursor"])
	close(released)
	for n := 1; n <= 3; n++ {
		got, err := stream.Recv()
		require.NoError(t, err)
		assert.True(t, proto.Equal(created(n), got))
	}
	cancel()
	<-ended
}
