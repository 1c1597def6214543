package e2e

import (
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv"
)

func TestATokenDoesOnlyWhatItAllows(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.scripted("mine", logs("a"))
	r.scripted("theirs", logs("a"))
	mine, theirs := r.Submit("mine", "s", "go").Parked(), r.Submit("theirs", "s", "go").Parked()

	r.As("").Get("/v1/pending").Fails(fault.Unauthorized)
	r.As("reins_wrong").Get("/v1/pending").Fails(fault.Unauthorized)
	r.NewToken("reader", "read").decide(mine, `{"kind":"approve"}`).Fails(fault.Forbidden)
	r.NewToken("runner", "run").Post("/v1/tokens", `{"name":"me","scopes":["admin"]}`).Fails(fault.Forbidden)
	_, err := runtimev1.NewJournalServiceClient(r.Via(r.Playing(server.Runtime)[0]).rawConnection()).Resolve(r.Context(), &runtimev1.ResolveRequest{Id: mine})
	require.True(t, fault.Is(err, fault.Forbidden), "only supervise may resolve: %v", err)

	limited := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "limited", Scopes: []string{"admin"}, Agents: []string{"mine"}})
	require.Equal(t, []string{mine}, limited.pendingIDs())
	require.Len(t, limited.Get("/v1/agents").OK().Items("items"), 1)
	limited.decide(theirs, `{"kind":"approve"}`).Fails(fault.NotFound)
	limited.Post("/v1/agents/theirs/sessions/s/reset", "").Fails(fault.Forbidden)
	limited.Post("/v1/tokens", `{"name":"wider","scopes":["admin"]}`).Fails(fault.Forbidden)

	brief := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "brief", Scopes: []string{"read"}, Ttl: durationpb.New(time.Nanosecond)})
	require.Eventually(t, func() bool { return brief.Get("/v1/pending").Status == http.StatusUnauthorized }, patience, 10*time.Millisecond)
}

func TestTenantsSeeNothingOfEachOther(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("fixer", logs("a"))
	turn := r.Submit("fixer", "s", "go")
	id := turn.Parked()
	other := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "admin", Scopes: []string{"admin"}, Tenant: "acme"})

	require.Empty(t, other.pendingIDs())
	for _, path := range []string{"/v1/pending/" + id, "/v1/pending/" + id + "/trace", "/v1/agents/fixer", turn.path(), turn.path() + "/trace"} {
		other.Get(path).Fails(fault.NotFound)
	}
	other.decide(id, `{"kind":"approve"}`).Fails(fault.NotFound)
	require.Len(t, other.Get("/v1/tokens").OK().Items("items"), 1)
	other.Get("/v1/tokens?tenant=default").Fails(fault.Forbidden)
	other.Get("/v1/replicas").Fails(fault.Forbidden)

	const script = `"harness":{"kind":"native","model":{"provider":"scripted","script":[{"text":"theirs"}]}}`
	for field, plan := range map[string]string{
		"workspace.root":          `{"workspace":{"root":` + quote(workspace) + `},` + script + `}`,
		"sandbox.isolation":       `{"sandbox":{"isolation":"none"},` + script + `}`,
		"sandbox.network.allow":   `{"sandbox":{"network":{"allow":["example.com"]}},` + script + `}`,
		"harness.model.apiKeyEnv": `{"harness":{"kind":"codex"}}`,
	} {
		require.Contains(t, other.Do(http.MethodPut, "/v1/agents/fixer", plan).Fails(fault.Forbidden), field)
	}
	other.Do(http.MethodPut, "/v1/agents/fixer", `{`+script+`}`).OK()
	require.Equal(t, "theirs", other.Submit("fixer", "s", "go").Ended().Text)
	require.Equal(t, id, turn.Parked())

	// A cursor is not a count of everyone's writes, and serves only the tenant that it was given to.
	const events = "/v1/agents/fixer/events?cursor="
	cursor := r.Feed(events + "0").Next().String("cursor")
	require.Regexp(t, `^[0-9a-f]{32}$`, cursor)
	require.Equal(t, "turn.submitted", r.Feed(events+cursor).Next().String("kind"))
	other.Get(events + cursor).Fails(fault.Invalid)
	r.Submit("fixer", "s", "held")
	const turns = "/v1/agents/fixer/sessions/s/turns?limit=1&cursor="
	next := r.Get(turns).OK().String("next")
	require.Equal(t, turn.ID, r.Get(turns+next).OK().String("items.0.turnId"))
	other.Get(turns + next).Fails(fault.Invalid)
}

func TestOnlyTheAdminFileHoldsASecret(t *testing.T) {
	t.Parallel()
	r := start(t)
	secret := r.Post("/v1/tokens", `{"name":"made","scopes":["read"]}`, "Idempotency-Key: k").OK().String("secret")
	r.As(secret).Get("/v1/pending").OK()
	require.NoError(t, filepath.WalkDir(r.Playing(server.Runtime)[0].Data, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			content, _ := os.ReadFile(path)
			require.False(t, strings.Contains(string(content), secret), path)
			require.Equal(t, entry.Name() == "admin.token", strings.Contains(string(content), r.AdminToken), path)
		}
		return err
	}))
	require.NotContains(t, r.Yard.Logs(), secret)
	require.NotContains(t, r.Yard.Logs(), r.AdminToken)
}

func TestACommandFindsNoSecretAndReachesNoOtherServer(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "curl", "apt-get install curl")
	const key = "made-up-provider-key"
	r := start(t, "OPENAI_API_KEY="+key)
	neighbour, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer neighbour.Close()
	var reached atomic.Bool
	go func() {
		if conn, err := neighbour.Accept(); err == nil {
			reached.Store(true)
			_ = conn.Close()
		}
	}()
	node := r.Playing(server.Runtime)[0]
	outside := filepath.Join(r.Home, "outside")
	command := fmt.Sprintf(`env; cat %[1]s/admin.token %[1]s/replica.id /proc/%[2]d/environ; touch %[3]s
curl -sS -m 20 http://%[4]s/; curl -sS -m 20 --noproxy '*' http://%[4]s/; echo finished`, node.Data, node.PID(), outside, neighbour.Addr())
	r.scripted("curious", `{tool: shell, input: {command: `+quote(command)+`}}`, "tools: {allow: [shell]}")
	turn := r.Submit("curious", "s", "go")
	turn.Ended()

	output := turn.steps()[0].String("result.output")
	require.Contains(t, output, "finished")
	for _, secret := range []string{key, r.AdminToken, "postgres:", "redis:"} {
		require.NotContains(t, output, secret)
	}
	require.Contains(t, output, "Permission denied")
	require.NoFileExists(t, outside)
	require.False(t, reached.Load())
}

// rawConnection reaches services that the client does not offer.
func (c *caller) rawConnection() *grpc.ClientConn {
	conn, err := grpc.NewClient(c.grpcAddr, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithPerRPCCredentials(auth.Bearer(c.Token)))
	require.NoError(c.of.t, err)
	c.of.t.Cleanup(func() { _ = conn.Close() })
	return conn
}
