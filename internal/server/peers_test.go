package server_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

// namesOnly writes a certificate that bears no IP address, as a cluster's does, and its key to one file.
func namesOnly(t *testing.T) string {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"runtime", "localhost"}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "pair.pem")
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	require.NoError(t, os.WriteFile(file, text, 0o600))
	return file
}

func TestACallIsPassedToTheReplicaWithTheFiles(t *testing.T) {
	ctx, pair, postgres := t.Context(), namesOnly(t), sqltest.Postgres(t).Postgres
	trust, err := client.LoadTLS(pair, pair, pair)
	require.NoError(t, err)
	replica := func() (*server.Server, runtimev1.RuntimeServiceClient) {
		s, err := server.Start(ctx, server.Config{
			Data: t.TempDir(), HTTP: "127.0.0.1:0", GRPC: "127.0.0.1:0", Postgres: postgres, AdminToken: "a-made-up-admin-token-for-this-test",
			TLSCert: pair, TLSKey: pair, TLSCA: pair, TLSClientCA: pair, AuditKey: strings.Repeat("5e", 32), Log: slog.New(slog.DiscardHandler),
		})
		require.NoError(t, err)
		t.Cleanup(func() { _ = s.Close() })
		reins, err := client.Dial(strings.Replace(s.GRPCAddr(), "127.0.0.1", "localhost", 1), s.AdminToken(), client.WithTLS(trust))
		require.NoError(t, err)
		t.Cleanup(func() { _ = reins.Close() })
		return s, reins.Runtime
	}
	home, atHome := replica()
	_, other := replica()
	_, err = other.ApplyAgent(ctx, &runtimev1.ApplyAgentRequest{Agent: "a", Plan: `{harness: {kind: none}, sandbox: {isolation: none},
		workspace: {lifecycle: durable}, hooks: {afterStop: [{run: ["true"]}]}}`})
	require.NoError(t, err)
	started, err := atHome.StartAgent(ctx, &runtimev1.StartAgentRequest{Agent: "a"})
	require.NoError(t, err)
	_, err = other.WriteFile(ctx, &runtimev1.WriteFileRequest{Agent: "a", Path: "f", Content: []byte("x")})
	require.NoError(t, err)
	read, err := atHome.ReadFile(ctx, &runtimev1.ReadFileRequest{Agent: "a", Path: "f"})
	require.NoError(t, err)
	assert.Equal(t, "x", string(read.GetContent()))

	require.NoError(t, home.Close())
	_, err = other.ReadFile(ctx, &runtimev1.ReadFileRequest{Agent: "a", Path: "f"})
	require.ErrorIs(t, err, client.Unavailable)
	_, err = other.StopAgent(ctx, &runtimev1.StopAgentRequest{Agent: "a"})
	require.ErrorContains(t, err, "stop hooks")
	_, err = other.StopAgent(ctx, &runtimev1.StopAgentRequest{Agent: "a", Force: true})
	require.NoError(t, err)
	_, err = other.StartAgent(ctx, &runtimev1.StartAgentRequest{Agent: "a"})
	require.ErrorContains(t, err, "reins replica forget", "it never goes on in an empty folder")
	_, err = other.ForgetReplica(ctx, &runtimev1.ForgetReplicaRequest{Id: started.GetAgent().GetReplica()})
	require.NoError(t, err)
	_, err = other.StartAgent(ctx, &runtimev1.StartAgentRequest{Agent: "a"})
	require.NoError(t, err)
}
