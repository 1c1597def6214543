package e2e

import (
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// patience bounds every wait. It is generous because tests share their machine.
const patience = 90 * time.Second

// program returns the path of the built program.
func program(t *testing.T) string {
	t.Helper()
	path, err := deployment.Built()
	require.NoError(t, err)
	return path
}

// reins is a deployment and its admin.
type reins struct {
	*deployment.Deployment
	*caller

	t       *testing.T
	web     *http.Client
	mu      sync.Mutex
	callers []*caller
}

func clustered() bool { return os.Getenv("REINS_E2E") == "cluster" }

func start(t *testing.T, env ...string) *reins {
	t.Helper()
	require.Contains(t, []string{"", "cluster"}, os.Getenv("REINS_E2E"), "REINS_E2E")
	options := deployment.Options{Env: env}
	if clustered() {
		options.Replicas = 2
	}
	r := startWith(t, onSharedPostgres(t, options))
	t.Cleanup(r.checkPromises)
	return r
}

// onSharedPostgres spares a test that never stops PostgreSQL the wait for a server of its own.
func onSharedPostgres(t *testing.T, options deployment.Options) deployment.Options {
	t.Helper()
	if options.Shared || options.Replicas > 0 {
		options.Database = sqltest.Postgres(t).Postgres
	}
	return options
}

func startWith(t *testing.T, options deployment.Options) *reins {
	t.Helper()
	r := prepare(t, options)
	r.Restart()
	return r
}

// prepare lays out a deployment for Restart, so that a test can first change its nodes' Args and Env.
func prepare(t *testing.T, options deployment.Options) *reins {
	t.Helper()
	options.Program = program(t)
	yard := servers.TestYard(t)
	r := &reins{t: t, web: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}}
	t.Cleanup(func() {
		r.web.CloseIdleConnections()
		if r.Deployment != nil {
			for _, node := range r.Nodes {
				assert.NotRegexp(t, `DATA RACE|panic: |fatal error: `, node.Log())
			}
		}
		if t.Failed() {
			t.Log(yard.Logs())
		}
	})
	var err error
	r.Deployment, err = deployment.New(yard, options)
	servers.Check(t, err)
	return r
}

// Restart starts whichever of Reins's processes are not running, and waits until every caller can reach them.
func (r *reins) Restart() {
	r.t.Helper()
	require.NoError(r.t, r.Start())
	r.web.CloseIdleConnections()
	r.mu.Lock()
	callers := r.callers
	r.mu.Unlock()
	for _, c := range callers {
		c.awaitConnection()
	}
	if r.caller == nil {
		r.caller = r.As(r.AdminToken)
	}
}

// As returns a caller with any token, or none. In a cluster its gRPC and REST calls go to different gateways.
func (r *reins) As(secret string) *caller {
	r.t.Helper()
	gateways := r.Playing(server.Gateway)
	return r.connect(secret, gateways[0].GRPC, gateways[len(gateways)-1].HTTP)
}
