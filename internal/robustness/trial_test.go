//go:build linux

package robustness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

const (
	// patience bounds every wait. It is generous because tests share their machine.
	patience         = 90 * time.Second
	workersPerTenant = 3
)

// setup is what a scenario needs of its deployment.
type setup struct {
	replicas int
	// quiet leaves out the random traffic, and runs the program that has crash points.
	quiet bool
	// mounted puts the stores on a disk of their own, and relayed puts a relay in every connection.
	mounted, relayed bool
	// fills lets a turn fail, if it says that the disk is full.
	fills bool
}

// trial is one deployment under traffic.
type trial struct {
	*deployment.Deployment
	setup
	t        *testing.T
	seed     uint64
	began    time.Time
	gateways []*client.Client
	tenants  []*tenant
	// metrics has each runtime's address for them.
	metrics []string
	sql     *pgx.Conn
	disk    *servers.Disk
	// links has the relays in front of each kind of server.
	links map[string][]*relay
	// refusals has the message of every error that a caller got.
	refusals sync.Map
	// checkpoints has what the first tenant's audit log signed along the way.
	checkpoints []string
	// faults counts those inflicted, and kills those among them that were kill -9 of Reins.
	faults, kills int
	// cycles counts those that killAt has run.
	cycles int
	// ctx ends at the first failure.
	ctx    context.Context
	cancel context.CancelFunc
}

func newTrial(t *testing.T, needs setup, seed, variant uint64) *trial {
	yard := servers.TestYard(t)
	tr := &trial{setup: needs, t: t, seed: seed + variant<<32, began: time.Now(), links: map[string][]*relay{}}
	tr.ctx, tr.cancel = context.WithCancel(t.Context())
	var err error
	if needs.mounted {
		if tr.disk, err = yard.Disk(); errors.Is(err, servers.ErrCannotMount) {
			t.Skip(err)
		}
		require.NoError(t, err)
	}
	options, build := deployment.Options{Replicas: needs.replicas, Env: []string{"SOME_API_KEY=" + canary}}, deployment.Built
	if needs.quiet {
		build = builtWithCrashPoints
		options.Env = append(options.Env, "REINS_CRASH_POINTS="+filepath.Join(yard.Dir, crashPoints))
	}
	options.Program, err = build()
	require.NoError(t, err)
	config := filepath.Join(yard.Dir, configFile)
	require.NoError(t, os.WriteFile(config, []byte(configOf(yard)), 0o600))
	tr.Deployment, err = deployment.New(yard, options)
	servers.Check(t, err)
	if needs.mounted {
		require.NoError(t, tr.disk.Sync()) // The yard's initdb does not.
	}
	if needs.relayed {
		tr.relayServers()
	}
	t.Cleanup(func() {
		for _, node := range tr.Nodes {
			assert.Empty(t, crashes.FindString(node.Log()), node.Name)
		}
		if t.Failed() {
			t.Logf("REINS_SEED=%d\n%s", seed, yard.Logs())
		}
	})
	for _, node := range tr.Nodes {
		node.Env = slices.Concat(node.Env, []string{"PGAPPNAME=" + node.Name})
	}
	for _, node := range tr.Playing(server.Runtime) {
		addr, err := yard.Addr()
		require.NoError(t, err)
		host, port, _ := net.SplitHostPort(addr)
		tr.metrics = append(tr.metrics, addr)
		node.Args = append(node.Args, "--config", config)
		node.Env = append(node.Env, "OTEL_METRICS_EXPORTER=prometheus", "OTEL_EXPORTER_PROMETHEUS_HOST="+host, "OTEL_EXPORTER_PROMETHEUS_PORT="+port)
	}
	require.NoError(t, tr.Start())
	for _, node := range tr.Playing(server.Gateway) {
		tr.gateways = append(tr.gateways, tr.dial(tr.via(server.Gateway, node.GRPC), ""))
	}
	ours, theirs := tr.newTenant(auth.DefaultTenant), tr.newTenant("acme")
	ours.neighbour, theirs.neighbour, tr.tenants = theirs, ours, []*tenant{ours, theirs}
	tr.plantPrying()
	return tr
}

const configFile = "config.yaml"

func configOf(yard *servers.Yard) string {
	return fmt.Sprintf("tenants: {acme: {folders: [%q]}}\n", yard.Dir)
}

func (tr *trial) dial(addr, secret string) *client.Client {
	conn, err := client.Dial(addr, secret)
	require.NoError(tr.t, err)
	tr.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (tr *trial) newTenant(name string) *tenant {
	workspace, err := tr.Yard.Mkdir(name)
	require.NoError(tr.t, err)
	made := &tenant{name: name, workspace: workspace, secrets: map[string]string{}, history: promise.Tenant{Name: name, Ran: map[string]int{}}}
	root := tr.dial(tr.GRPC, tr.AdminToken)
	for _, principal := range append(deciders(), robot) {
		request := &runtimev1.CreateTokenRequest{Name: principal, Tenant: name, Scopes: []string{auth.Decide}}
		if principal == robot {
			request.Scopes = []string{auth.Admin}
		}
		reply, err := client.Retry(tr.bounded(), root.Runtime.CreateToken, request)
		require.NoError(tr.t, err)
		made.secrets[principal] = reply.GetSecret()
	}
	return made
}

// run inflicts faults under traffic, lets the traffic finish, and returns the history.
func (tr *trial) run(inflict func(*rand.Rand)) *promise.History {
	var workers, watching sync.WaitGroup
	defer watching.Wait()
	defer workers.Wait()
	defer tr.cancel()
	watchers, stopWatchers := context.WithCancel(tr.ctx)
	defer stopWatchers()
	enough := make(chan struct{})
	var caughtUp []func() bool
	for _, tenant := range tr.tenants {
		for worker := range workersPerTenant {
			// The tenants share their seeds, so that they keep choosing the same keys.
			if !tr.quiet {
				workers.Go(func() { tr.caller(tenant, worker).tellStories(worker, enough) })
			}
		}
		inbox, audit := inboxWatchers(), auditWatchers()
		for i, watch := range []func(context.Context, caller){inbox.steady, inbox.restless, audit.steady, audit.restless} {
			watching.Go(func() { watch(watchers, tr.caller(tenant, workersPerTenant+i)) })
		}
		caughtUp = append(caughtUp, func() bool {
			return inbox.reached(len(tenant.history.Feed)) && audit.reached(len(tenant.history.Audit))
		})
		defer func() {
			stopWatchers()
			watching.Wait()
			tenant.history.InboxWatches, tenant.history.AuditWatches = inbox.watches, audit.watches
		}()
	}

	tr.awaitProgress()
	inflict(rand.New(rand.NewPCG(tr.seed, ^uint64(0))))
	close(enough)
	stuck := time.AfterFunc(patience, func() { tr.abort("the traffic did not finish, so a turn or a call is stuck") })
	workers.Wait()
	stuck.Stop()
	require.NoError(tr.t, tr.ctx.Err())

	history := tr.history()
	tr.verifyOffline()
	for _, done := range caughtUp {
		tr.await("the steady watchers to catch up", done)
	}
	stopWatchers()
	watching.Wait()
	history.Waiting = tr.measureWaiting()
	return history
}

func (tr *trial) history() *promise.History {
	history := &promise.History{Secrets: tr.secretsOfTheServer(), Touched: tr.touched()}
	for _, tenant := range tr.tenants {
		history.Tenants = append(history.Tenants, tr.complete(tenant))
	}
	return history
}

func (tr *trial) caller(of *tenant, stream int) caller {
	return caller{tr, of, rand.New(rand.NewPCG(tr.seed, uint64(stream)))}
}

// complete adds what the server and the ledger show at the end.
func (tr *trial) complete(of *tenant) *promise.Tenant {
	history, admin := &of.history, tr.dial(tr.GRPC, of.secrets[robot])
	var err error
	tr.await("the logs", func() bool {
		history.Logs, err = promise.Collect(tr.bounded(), admin)
		return err == nil
	})
	history.Turns = map[promise.TurnKey]runtimev1.TurnStatus{}
	for _, call := range history.Calls {
		if call.Op == promise.Submit && call.Code == "" {
			reply, err := client.Retry(tr.bounded(), admin.Runtime.GetTurn, &runtimev1.GetTurnRequest{Agent: call.Turn.Agent, Session: call.Turn.Session, TurnId: call.Turn.ID})
			require.NoError(tr.t, err)
			history.Turns[call.Turn] = reply.GetTurn().GetStatus()
		}
	}
	learned, _ := os.ReadFile(filepath.Join(of.workspace, loot)) // A quiet trial does not pry.
	history.Learned = string(learned)
	marks, _ := os.ReadFile(filepath.Join(of.workspace, ledger)) // If it is absent, Exact tells whether it should be.
	for mark := range strings.FieldsSeq(string(marks)) {
		history.Ran[shellInput(mark)]++
	}
	return history
}

// abort fails the trial, from any goroutine.
func (tr *trial) abort(format string, args ...any) {
	if tr.ctx.Err() == nil {
		tr.cancel()
		tr.t.Errorf(format, args...)
	}
}

func (tr *trial) bounded() context.Context {
	ctx, cancel := context.WithTimeout(tr.ctx, patience)
	tr.t.Cleanup(cancel)
	return ctx
}

func (tr *trial) pause(d time.Duration) {
	select {
	case <-tr.ctx.Done():
	case <-time.After(d):
	}
}

func (tr *trial) await(what string, done func() bool) {
	tr.t.Helper()
	for deadline := time.Now().Add(patience); !done(); tr.pause(10 * time.Millisecond) {
		require.True(tr.t, tr.ctx.Err() == nil && time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

// awaitProgress waits until each tenant has had some more decisions acknowledged.
func (tr *trial) awaitProgress() {
	tr.t.Helper()
	if tr.quiet {
		return
	}
	var goals []int64
	for _, tenant := range tr.tenants {
		goals = append(goals, tenant.decided.Load()+2*workersPerTenant)
	}
	for i, tenant := range tr.tenants {
		tr.await("decisions to work", func() bool { return tenant.decided.Load() >= goals[i] })
	}
}
