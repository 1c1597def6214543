package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

func dialPlain(t *testing.T, addr, secret string) *grpc.ClientConn {
	t.Helper()
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(auth.Bearer(secret)))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// watchInbox opens a gRPC stream that does not resume.
func watchInbox(c *caller) supervisev1.SuperviseService_WatchInboxClient {
	c.of.t.Helper()
	stream, err := c.Inbox.WatchInbox(c.Context(), &supervisev1.WatchInboxRequest{})
	require.NoError(c.of.t, err)
	header, err := stream.Header()
	require.NoError(c.of.t, err)
	require.NotEmpty(c.of.t, header.Get("reins-cursor"))
	return stream
}

func TestAParkedTurnOutlivesEveryProcess(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.Scripted("fixer", "echo ran >> count")
	feed := r.Feed("/v1/events", "Accept: text/event-stream")
	turn := r.Submit("fixer", "s", "go")
	id := turn.Parked()
	require.Equal(t, id, feed.Next().String("pending.id"))

	r.Kill()
	r.Restart()
	r.NewToken("ann", "decide").CLI("inbox", "approve", id).OK()
	require.Equal(t, "done", turn.Ended().GetText())
	count, err := os.ReadFile(filepath.Join(workspace, "count"))
	require.NoError(t, err)
	require.Equal(t, "ran\n", string(count))
	require.Equal(t, "ann", r.Get("/v1/pending/"+id).OK().String("resolution.by"))
}

func TestHealthAndReflectionNeedNoToken(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, node := range r.Nodes {
		r.As("").Via(node).Get("/healthz").OK()
		r.As("").Via(node).Get("/readyz").OK()
		health, err := healthpb.NewHealthClient(dialPlain(t, node.GRPC, "")).Check(r.Context(), &healthpb.HealthCheckRequest{})
		require.NoError(t, err)
		require.Equal(t, healthpb.HealthCheckResponse_SERVING, health.GetStatus())
	}

	stream, err := reflectionpb.NewServerReflectionClient(dialPlain(t, r.GRPC, "")).ServerReflectionInfo(r.Context())
	require.NoError(t, err)
	require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_ListServices{}}))
	listed, err := stream.Recv()
	require.NoError(t, err)
	for _, service := range []string{"reins.runtime.v1.RuntimeService", "reins.supervise.v1.SuperviseService", "reins.audit.v1.AuditService"} {
		require.Contains(t, listed.String(), service)
		require.NoError(t, stream.Send(&reflectionpb.ServerReflectionRequest{
			MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: service},
		}))
		described, err := stream.Recv()
		require.NoError(t, err)
		require.NotEmpty(t, described.GetFileDescriptorResponse().GetFileDescriptorProto())
	}
}

func TestNoTokenReachesTheJournal(t *testing.T) {
	t.Parallel()
	r := start(t)
	for _, node := range r.Nodes {
		for _, secret := range []string{"", r.AdminToken} {
			_, err := runtimev1.NewJournalServiceClient(dialPlain(t, node.GRPC, secret)).ReadJournal(r.Context(), &runtimev1.ReadJournalRequest{})
			require.Error(t, err)
			require.Contains(t, []fault.Code{fault.Unauthorized, fault.Forbidden, fault.NotFound}, fault.From(err).Code, node.Name)
		}
	}
}

func TestARevokedTokenStopsEverywhere(t *testing.T) {
	t.Parallel()
	r := start(t)
	id := r.Ask("Stay pending?")
	ann := r.NewToken("ann", "read")
	var ends []func()
	for _, node := range r.Playing(server.Gateway) {
		here := ann.Via(node)
		feed, stream, poll := here.Feed("/v1/events"), watchInbox(here), make(chan reply, 1)
		agentFeed := here.Feed("/v1/agents/asker/events")
		go func() { poll <- here.Get("/v1/pending/" + id + "?wait=300s") }()
		ends = append(ends, func() {
			require.Equal(t, fault.Unauthorized, feed.End())
			require.Equal(t, fault.Unauthorized, agentFeed.End())
			_, err := stream.Recv()
			require.ErrorIs(t, err, client.Unauthorized)
			(<-poll).Fails(fault.Unauthorized)
		})
	}
	_, err := r.Runtime.RevokeToken(r.Context(), &runtimev1.RevokeTokenRequest{Id: ann.TokenID})
	require.NoError(t, err)
	for _, end := range ends {
		end()
	}
	for _, node := range r.Playing(server.Supervise) {
		here := ann.Via(node)
		require.Eventually(t, func() bool {
			_, err := here.Inbox.ListPending(r.Context(), &supervisev1.ListPendingRequest{})
			return fault.Is(err, fault.Unauthorized)
		}, patience, 20*time.Millisecond)
	}
}

func TestAStopEndsStreamsAndLongPollsAndKeepsTheirWork(t *testing.T) {
	t.Parallel()
	r := start(t, "REINS_LOG_FORMAT=json")
	id := r.Ask("Still there?")
	feed, stream := r.Feed("/v1/events", "Accept: text/event-stream"), watchInbox(r.caller)
	poll := make(chan error)
	go func() {
		_, err := r.Inbox.GetPending(r.Context(), &supervisev1.GetPendingRequest{Id: id, Wait: durationpb.New(time.Minute)})
		poll <- err
	}()
	r.Get("/v1/pending/" + id).OK()

	require.NoError(t, r.Stop())
	require.Equal(t, fault.Unavailable, feed.End())
	_, err := stream.Recv()
	require.ErrorIs(t, err, client.Unavailable)
	require.ErrorIs(t, <-poll, client.Unavailable)
	require.NotContains(t, r.Yard.Logs(), `"level":"ERROR"`)

	r.Restart()
	r.Approve(id)
}

func TestTwoFlagsAreEnoughForSharedStoresAndShowNoPassword(t *testing.T) {
	t.Parallel()
	r := prepare(t, onSharedPostgres(t, deployment.Options{Shared: true}))
	node := r.Nodes[0]
	node.Env, node.Args = r.Env, append(node.Args, "--postgres", r.Database, "--redis="+r.Redis.URL())
	r.Restart()
	r.Approve(r.Ask("Stored where?"))
	require.NoFileExists(t, sqldb.SQLiteFile(node.Data, "runtime"))
	if runtime.GOOS == "linux" {
		shown, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", node.PID()))
		require.NoError(t, err)
		database, err := pgx.ParseConfig(r.Database)
		require.NoError(t, err)
		require.NotContains(t, string(shown), database.Password)
		require.NotContains(t, string(shown), r.Redis.Password)
	}
}

func TestServeReadsItsVariablesAndPrintsNoSecret(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "reins.yaml")
	require.NoError(t, os.WriteFile(config, []byte("tenants: {trusted: {unconfined: true}}"), 0o600))
	r := startWith(t, onSharedPostgres(t, deployment.Options{Shared: true, Env: []string{
		"REINS_CONFIG=" + config, "REINS_LOG_FORMAT=json", "REINS_ADMIN_TOKEN=the-operator's-token", "REINS_HTTP=a flag beats this",
	}}))
	const plan = `{"name": "a", "sandbox": {"isolation": "none"}, "harness": {"kind": "native", "model": {"provider": "scripted", "script": [{"text": "hi"}]}}}`
	admin := func(tenant string) *caller {
		return r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "boss", Scopes: []string{"admin"}, Tenant: tenant})
	}
	admin("trusted").Do(http.MethodPut, "/v1/agents/a", plan).OK()
	admin("other").Do(http.MethodPut, "/v1/agents/a", plan).Fails(fault.Forbidden)
	require.NoFileExists(t, filepath.Join(r.Nodes[0].Data, "admin.token"))

	help := r.Command("serve", "--help")
	help.Env = r.Nodes[0].Env
	printed := r.Nodes[0].Log() + run(t, help).OK()
	require.True(t, strings.HasPrefix(printed, `{"time":`), printed)
	require.NotContains(t, printed, r.AdminToken)
	require.NotContains(t, printed, r.Redis.Password)
	require.NotContains(t, printed, r.Database)
}
