package main

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/server"
)

func TestARenewedAskTokenStillOwnsItsAsk(t *testing.T) {
	ctx := t.Context()
	running, err := server.Start(ctx, server.Config{Data: t.TempDir(), HTTP: anyLoopbackPort, GRPC: anyLoopbackPort, Log: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	defer running.Close()
	admin, err := client.Dial(running.GRPCAddr(), running.AdminToken())
	require.NoError(t, err)
	defer admin.Close()
	token := &askToken{admin: admin.Runtime, agent: "job"}
	asking, err := client.Dial(running.GRPCAddr(), "", grpc.WithPerRPCCredentials(token))
	require.NoError(t, err)
	defer asking.Close()

	pending, err := asking.Ask(ctx, &runtimev1.CreateAskRequest{Agent: "job", Prompt: "May I?"})
	require.NoError(t, err)
	first := token.current.GetToken()
	assert.Equal(t, []string{auth.Ask}, first.GetScopes())
	assert.True(t, token.renewAt.Before(first.GetExpiresAt().AsTime()))

	token.renewAt = time.Time{}
	_, err = asking.Runtime.WithdrawAsk(ctx, &runtimev1.WithdrawAskRequest{Id: pending.GetId()})
	require.NoError(t, err)
	assert.NotEqual(t, first.GetId(), token.current.GetToken().GetId())
}
