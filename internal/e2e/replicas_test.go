package e2e

import (
	"crypto/tls"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

func TestReadsOutliveDeadAndFrozenReplicas(t *testing.T) {
	t.Parallel()
	r := startWith(t, onSharedPostgres(t, deployment.Options{Replicas: 2}))
	id := r.Ask("Who is left?")
	reads := func() {
		t.Helper()
		for range 4 {
			r.Get("/v1/pending/" + id).OK()
			_, err := r.Inbox.GetPending(r.Context(), &supervisev1.GetPendingRequest{Id: id})
			require.NoError(t, err)
		}
	}
	reads()
	r.checkOneBusKey()
	r.Playing(server.Supervise)[0].Kill()
	reads()
	r.Playing(server.Runtime)[0].Freeze()
	reads()

	for _, node := range r.Playing(server.Audit) {
		node.Kill()
	}
	require.Equal(t, "the audit service is unavailable; try again", r.Get("/v1/audit/entries").Fails(fault.Unavailable))
	r.Get("/readyz").OK()
	_, err := client.Retry(r.Context(), r.Inbox.Decide, &supervisev1.DecideRequest{
		Id: id, Decision: &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}},
	})
	require.NoError(t, err)
}

// checkOneBusKey matters because roles that lack the key, or differ on it, still work, and are only slow.
func (r *reins) checkOneBusKey() {
	r.t.Helper()
	options, err := redis.ParseURL(r.Redis.URL())
	require.NoError(r.t, err)
	streams := redis.NewClient(options)
	defer streams.Close()
	require.Eventually(r.t, func() bool {
		r.Ask("Who hears?")
		return streams.Exists(r.Context(), "reins:journal", "reins:supervise.applied", "reins:audit.applied").Val() == 3
	}, patience, 50*time.Millisecond)
	for _, node := range r.Nodes {
		require.NotContains(r.t, node.Log(), "skipping Redis messages")
	}
}

func TestRolesShareAProcessAndStartInAnyOrder(t *testing.T) {
	t.Parallel()
	r := prepare(t, onSharedPostgres(t, deployment.Options{Replicas: 1}))
	front := r.Playing(server.Gateway)[0]
	front.Args, front.Ready = append(front.Args, server.Supervise), "Reins is not ready"
	require.NoError(t, front.Start())
	admin := r.As(r.AdminToken)
	admin.Get("/readyz").Fails(fault.Unavailable)

	require.NoError(t, r.Playing(server.Runtime)[0].Start())
	require.Eventually(t, func() bool { return admin.Get("/readyz").Status == http.StatusOK }, patience, 20*time.Millisecond)
	admin.NewToken("ann", "decide").Approve(admin.Ask("Mixed?"))
	_, err := r.As("made-up").Inbox.ListPending(admin.Context(), &supervisev1.ListPendingRequest{})
	require.ErrorIs(t, err, client.Unauthorized)
	_, err = r.As("made-up").Runtime.ListAgents(admin.Context(), &runtimev1.ListAgentsRequest{})
	require.ErrorIs(t, err, client.Unauthorized)
}

func TestAServiceWithTheWrongSecretIsNotReady(t *testing.T) {
	t.Parallel()
	r := prepare(t, onSharedPostgres(t, deployment.Options{Replicas: 1}))
	require.NoError(t, r.Playing(server.Runtime)[0].Start())
	node := r.Playing(server.Audit)[0]
	node.Env = append(slices.Clone(node.Env), "REINS_AUDIT_SECRET=not-the-runtime's-secret")
	node.Ready = "the runtime has another REINS_AUDIT_SECRET"
	require.NoError(t, node.Start())
	r.As("").Via(node).Get("/readyz").Fails(fault.Unavailable)
}

func TestRolesTalkOverMutualTLS(t *testing.T) {
	t.Parallel()
	r := prepare(t, onSharedPostgres(t, deployment.Options{Replicas: 1}))
	ours, err := r.Yard.Certificate()
	require.NoError(t, err)
	other, err := r.Yard.Certificate()
	require.NoError(t, err)
	for _, node := range r.Nodes {
		node.Args = append(node.Args, "--tls-cert", ours.Cert, "--tls-key", ours.Key, "--tls-ca", ours.Cert, "--tls-client-ca", ours.Cert)
	}
	require.NoError(t, r.Start())
	ctx := r.As("").Context()
	load := func(ca, cert, key string) *tls.Config {
		config, err := client.LoadTLS(ca, cert, key)
		require.NoError(t, err)
		return config
	}
	call := func(config *tls.Config) error {
		reins, err := client.Dial(r.GRPC, r.AdminToken, client.WithTLS(config))
		require.NoError(t, err)
		defer reins.Close()
		if _, err := reins.Runtime.CreateAsk(ctx, &runtimev1.CreateAskRequest{Agent: "a", Prompt: "Safe?"}); err != nil {
			return err
		}
		if _, err := reins.Audit.ListEntries(ctx, &auditv1.ListEntriesRequest{}); err != nil {
			return err
		}
		_, err = reins.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{})
		return err
	}
	get := func(config *tls.Config, path string) int {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.HTTP+path, nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+r.AdminToken)
		response, err := (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		return response.StatusCode
	}

	trusted, anonymous := load(ours.Cert, ours.Cert, ours.Key), load(ours.Cert, "", "")
	require.NoError(t, call(trusted))
	require.Equal(t, http.StatusOK, get(trusted, "/v1/pending"))
	require.Error(t, call(anonymous))
	require.Error(t, call(load(ours.Cert, other.Cert, other.Key)))
	require.Equal(t, http.StatusUnauthorized, get(anonymous, "/v1/pending"))
	require.Equal(t, http.StatusOK, get(anonymous, "/readyz"))

	// A renewed certificate is served without a restart. This one is from an authority that the roles do not trust.
	require.NoError(t, os.Rename(other.Key, ours.Key))
	require.NoError(t, os.Rename(other.Cert, ours.Cert))
	require.Equal(t, http.StatusOK, get(load(ours.Cert, "", ""), "/readyz"))
	require.NoError(t, r.Playing(server.Runtime)[0].Stop())
	require.NoError(t, r.Playing(server.Runtime)[0].Start())
	require.Eventually(t, func() bool { return get(load(ours.Cert, "", ""), "/readyz") == http.StatusServiceUnavailable }, patience, 20*time.Millisecond)
	require.Eventually(t, func() bool {
		return strings.Contains(r.Playing(server.Gateway)[0].Log(), "certificate signed by unknown authority")
	}, patience, 20*time.Millisecond)
}
