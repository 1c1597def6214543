package e2e

import (
	"errors"
	"fmt"
	"io"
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
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/services/runtime"
)

const leasePeriod = 6 * time.Second

// The cases mostly wait for leases, so they all run at once, whatever -parallel says.
func TestOwnership_Field13_14(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	for name, scenarios := range map[string][]func(*replicaPair){
		"healthy": {toolOutlastsItsLease, steerAndCancelReachTheOwner, fiftyDecidersRace},
		"lost":    {killInMidTool, frozenOwnerIsFenced},
		"stopped": {cleanStopHandsOver, pinnedAgentWaitsForItsReplica},
	} {
		cases.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := startWith(t, onSharedPostgres(t, deployment.Options{Replicas: 2}))
				runtimes := r.Playing(server.Runtime)
				for _, scenario := range scenarios {
					scenario(&replicaPair{r, runtimes[0], runtimes[1]})
					r.Restart()
				}
				r.checkPromises()
			})
		})
	}
	cases.Wait()
}

// replicaPair is a cluster in which each scenario starts its turns on the runtime a.
type replicaPair struct {
	*reins
	a, b *deployment.Node
}

// toolFolder is an agent's workspace, through which a test follows and holds up its tools.
type toolFolder struct {
	t   *testing.T
	dir string
}

// heldTool marks that it runs, and waits until it is released. HOME tells which replica ran it.
func heldTool(name string) string {
	return fmt.Sprintf(`echo "$HOME" >>%[1]s; until [ -e %[1]s.release ]; do sleep 0.1; done`, name)
}

// agent saves an agent that calls all its commands in one reply.
func (p *replicaPair) agent(name string, shared bool, tools string, commands ...string) toolFolder {
	root, err := p.Yard.Mkdir("workspace")
	require.NoError(p.t, err)
	var calls []string
	for _, command := range commands {
		calls = append(calls, `{"tool": "shell", "input": {"command": `+quote(command)+`}}`)
	}
	p.Apply(fmt.Sprintf(`{"name": %q, "workspace": {"kind": "directory", "root": %s, "shared": %t}, "tools": %s, "harness": {"kind": "native",
"model": {"provider": "scripted", "script": [{"calls": [%s]}, {"text": "done"}]}}}`, name, quote(root), shared, tools, strings.Join(calls, ",")))
	return toolFolder{p.t, root}
}

const (
	toolsAsk = `{"approval": "always"}`
	toolsRun = `{"allow": ["shell"]}`
)

func (f toolFolder) runs(tool string) []string {
	homes, _ := os.ReadFile(filepath.Join(f.dir, tool)) // It is absent until the tool runs.
	return strings.FieldsFunc(string(homes), func(r rune) bool { return r == '\n' })
}

func (f toolFolder) awaitRun(tool string) {
	require.Eventually(f.t, func() bool { return len(f.runs(tool)) > 0 }, patience, 10*time.Millisecond, "%s did not run", tool)
}

func (f toolFolder) release(tool string) {
	require.NoError(f.t, os.WriteFile(filepath.Join(f.dir, tool+".release"), nil, 0o600))
}

func (f toolFolder) ranOnceOn(node *deployment.Node, tool string) {
	f.t.Helper()
	require.Len(f.t, f.runs(tool), 1, tool)
	require.Contains(f.t, f.runs(tool)[0], filepath.Base(node.Data), tool)
}

// submit starts a turn on a, and returns it as b sees it.
func (p *replicaPair) submit(agent string) turn {
	started := p.Via(p.a).Submit(agent, "main", "Go.")
	started.by = p.Via(p.b)
	return started
}

func (p *replicaPair) stateOf(of turn) *runtimev1.Turn {
	reply, err := client.Retry(p.Context(), of.by.Runtime.GetTurn, &runtimev1.GetTurnRequest{Agent: of.Agent, Session: of.Session, TurnId: of.ID})
	assert.NoError(p.t, err)
	return reply.GetTurn()
}

func (p *replicaPair) resultsOf(of turn) (results []string) {
	reply, err := of.by.Runtime.GetTurnTrace(p.Context(), &runtimev1.GetTurnTraceRequest{Agent: of.Agent, Session: of.Session, TurnId: of.ID})
	require.NoError(p.t, err)
	for _, step := range reply.GetTrace().GetSteps() {
		results = append(results, step.GetResultJson())
	}
	return results
}

func (p *replicaPair) completes(of turn) {
	p.t.Helper()
	ended := of.Ended()
	require.Equal(p.t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, ended.GetStatus(), ended.GetError())
}

func (p *replicaPair) approve(id string) {
	_, err := client.Retry(p.Context(), p.Inbox.Decide, &supervisev1.DecideRequest{
		Id: id, Decision: &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}},
	})
	require.NoError(p.t, err)
}

func (p *replicaPair) idOf(node *deployment.Node) string {
	id, err := datadir.Dir(node.Data).Read(runtime.ReplicaFile)
	require.NoError(p.t, err)
	return id
}

// stored reads what no API shows.
func (p *replicaPair) stored(query string, arg any) (value string) {
	conn, err := pgx.Connect(p.Context(), p.Database)
	if assert.NoError(p.t, err) {
		defer conn.Close(p.Context())
		assert.NoError(p.t, conn.QueryRow(p.Context(), query, arg).Scan(&value))
	}
	return value
}

func (p *replicaPair) ownerOf(of turn) string {
	return p.stored(`SELECT owner FROM reins_runtime.sessions WHERE agent = $1`, of.Agent)
}

const toolSucceeded = `{"exitCode":0,"output":""}`

func toolOutlastsItsLease(p *replicaPair) {
	tools := p.agent("slow", true, toolsAsk, fmt.Sprintf(`echo "$HOME" >>slow; sleep %.0f`, 3*leasePeriod.Seconds()))
	turn := p.submit("slow")
	id := turn.Parked()
	require.Empty(p.t, p.ownerOf(turn), "a parked turn has no owner")
	p.approve(id)
	require.NotEmpty(p.t, p.ownerOf(turn))
	p.completes(turn)
	require.Len(p.t, tools.runs("slow"), 1)
	require.Equal(p.t, []string{toolSucceeded}, p.resultsOf(turn))
}

func steerAndCancelReachTheOwner(p *replicaPair) {
	tools := p.agent("steered", true, toolsRun, heldTool("work"))
	turn := p.submit("steered")
	tools.awaitRun("work")
	_, err := turn.by.Runtime.SteerTurn(p.Context(), &runtimev1.SteerTurnRequest{Agent: turn.Agent, Session: turn.Session, TurnId: turn.ID, Text: "Mind the tests."})
	require.NoError(p.t, err)
	tools.release("work")
	p.completes(turn) // No turn completes with words that its model has not been given.
	tools.ranOnceOn(p.a, "work")

	// The tool holds a pipe open for as long as it lives.
	tools = p.agent("cancelled", true, toolsRun, `mkfifo life; echo "$HOME" >>work; exec sleep 600 >life`)
	turn = p.submit("cancelled")
	tools.awaitRun("work")
	life, err := os.Open(filepath.Join(tools.dir, "life"))
	require.NoError(p.t, err)
	defer life.Close()
	died := make(chan error, 1)
	go func() {
		_, err := io.ReadAll(life)
		died <- err
	}()
	_, err = turn.by.Runtime.CancelTurn(p.Context(), &runtimev1.CancelTurnRequest{Agent: turn.Agent, Session: turn.Session, TurnId: turn.ID})
	require.NoError(p.t, err)
	select {
	case err := <-died:
		require.NoError(p.t, err)
	case <-time.After(patience):
		p.t.Fatal("the tool outlived its turn")
	}
	tools.ranOnceOn(p.a, "work")
}

func fiftyDecidersRace(p *replicaPair) {
	tools := p.agent("raced", true, toolsAsk, `echo "$HOME" >>work`)
	turn := p.submit("raced")
	request := &supervisev1.DecideRequest{Id: turn.Parked(), Decision: &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}}
	const deciders = 50
	var racers sync.WaitGroup
	var mu sync.Mutex
	var winners, toldOf []string
	begin := make(chan struct{})
	for i := range deciders {
		name := fmt.Sprint("decider-", i)
		decider := p.NewToken(name, "decide").Via(p.Playing(server.Supervise)[i%2])
		ctx := decider.Context()
		racers.Go(func() {
			<-begin
			_, err := client.Retry(ctx, decider.Inbox.Decide, request)
			mu.Lock()
			defer mu.Unlock()
			if refusal, lost := errors.AsType[*client.Error](err); lost && refusal.Code == client.AlreadyResolved {
				toldOf = append(toldOf, refusal.Resolution.GetBy())
			} else if assert.NoError(p.t, err) {
				winners = append(winners, name)
			}
		})
	}
	close(begin)
	racers.Wait()
	require.Len(p.t, winners, 1)
	require.Equal(p.t, slices.Repeat(winners, deciders-1), toldOf)
	p.completes(turn)
	require.Len(p.t, tools.runs("work"), 1)
}

func killInMidTool(p *replicaPair) {
	tools := p.agent("killed", true, toolsAsk, heldTool("first"), `echo "$HOME" >>second`)
	turn := p.submit("killed")
	p.approve(turn.Parked())
	tools.awaitRun("first")
	owner, other := p.a, p.b
	if p.ownerOf(turn) != p.idOf(owner) { // The turn goes to whichever runtime took the decision.
		owner, other = other, owner
	}
	turn.by = p.Via(other)
	owner.Kill()
	died := time.Now()
	second := turn.Parked()
	p.t.Logf("taken over %v after kill -9", time.Since(died).Round(10*time.Millisecond))
	require.Contains(p.t, p.resultsOf(turn)[0], "outcome unknown")
	p.approve(second)
	p.completes(turn)
	tools.ranOnceOn(owner, "first")
	tools.ranOnceOn(other, "second")
}

func frozenOwnerIsFenced(p *replicaPair) {
	tools := p.agent("frozen", true, toolsRun, heldTool("first"), heldTool("second"))
	turn := p.submit("frozen")
	tools.awaitRun("first")
	p.a.Freeze()
	froze := time.Now()
	tools.release("first")
	tools.awaitRun("second")
	p.t.Logf("taken over %v after SIGSTOP", time.Since(froze).Round(10*time.Millisecond))
	// The old owner wakes up with a result to record and a next step to run. A clean stop lets it try both.
	p.a.Thaw()
	require.NoError(p.t, p.a.Stop())
	tools.release("second")
	p.completes(turn)
	require.Contains(p.t, p.resultsOf(turn)[0], "outcome unknown")
	require.Equal(p.t, toolSucceeded, p.resultsOf(turn)[1])
	tools.ranOnceOn(p.a, "first")
	tools.ranOnceOn(p.b, "second")
}

func cleanStopHandsOver(p *replicaPair) {
	quick := p.agent("quick", true, toolsRun, heldTool("first"), `echo "$HOME" >>second`)
	slow := p.agent("lingering", true, toolsRun, heldTool("work"))
	quickTurn, slowTurn := p.submit("quick"), p.submit("lingering")
	quick.awaitRun("first")
	slow.awaitRun("work")
	id, stopped := p.idOf(p.a), make(chan error, 1)
	go func() { stopped <- p.a.Stop() }()
	require.Eventually(p.t, func() bool {
		return p.stored(`SELECT released::text FROM reins_runtime.replicas WHERE id = $1`, id) == "true"
	},
		patience, 20*time.Millisecond)

	// A turn moves as soon as its own tool is done, while the replica still waits for another's.
	quick.release("first")
	released := time.Now()
	quick.awaitRun("second")
	p.t.Logf("taken over %v after its tool was let go on a stopping replica", time.Since(released).Round(10*time.Millisecond))
	slow.release("work")
	require.NoError(p.t, <-stopped)
	p.completes(quickTurn)
	p.completes(slowTurn)
	require.Equal(p.t, []string{toolSucceeded, toolSucceeded}, p.resultsOf(quickTurn))
	require.Equal(p.t, []string{toolSucceeded}, p.resultsOf(slowTurn))
	quick.ranOnceOn(p.b, "second")
	slow.ranOnceOn(p.a, "work")
}

func pinnedAgentWaitsForItsReplica(p *replicaPair) {
	home := p.idOf(p.a)
	tools := p.agent("pinned", false, toolsAsk, `echo "$HOME" >>first`, `echo "$HOME" >>second`)
	turn := p.submit("pinned")
	approveWhileHomeIsDown := func(id string) {
		require.Eventually(p.t, func() bool { return p.stateOf(turn).GetWaitingForReplica() == home }, patience, 20*time.Millisecond)
		p.approve(id)
		// Each replica learns of a lapsed lease at its own next renewal.
		require.Eventually(p.t, func() bool { return p.Get(turn.path()).JSON("waitingForReplica") == quote(home) }, patience, 20*time.Millisecond)
	}
	p.agent("roaming", true, toolsRun, "true")
	p.completes(p.submit("roaming"))
	first := turn.Parked()
	require.Contains(p.t, p.CLI("replica", "forget", home).Stderr, "is alive")
	require.NoError(p.t, p.a.Stop())
	approveWhileHomeIsDown(first)
	require.Empty(p.t, tools.runs("first"))
	require.NoError(p.t, p.a.Start())
	second := turn.Parked()
	tools.ranOnceOn(p.a, "first")

	// The same process name, addresses and path, on an empty disk.
	p.a.Kill()
	require.NoError(p.t, os.RemoveAll(p.a.Data))
	require.NoError(p.t, p.a.Start())
	require.Eventually(p.t, func() bool {
		replicas, _ := p.Runtime.ListReplicas(p.Context(), &runtimev1.ListReplicasRequest{})
		return slices.ContainsFunc(replicas.GetItems(), func(r *runtimev1.Replica) bool { return r.GetId() == home && !r.GetAlive() })
	}, patience, 50*time.Millisecond)
	approveWhileHomeIsDown(second)
	require.Contains(p.t, p.CLI("replica", "forget", home).OK(), "Turns failed: 1")
	ended := turn.Ended()
	require.Equal(p.t, runtimev1.TurnStatus_TURN_STATUS_FAILED, ended.GetStatus())
	require.Contains(p.t, ended.GetError(), home)
	require.Contains(p.t, p.resultsOf(turn)[1], "approved, not run")
	require.Empty(p.t, tools.runs("second"))
	require.NotEmpty(p.t, p.submit("pinned").Parked(), "the agent starts afresh")

	// An agent that outlived the replica, and whose workspace then stops being shared, is pinned to it all the same.
	p.agent("roaming", false, toolsRun, "true")
	require.Equal(p.t, home, p.stateOf(p.submit("roaming")).GetWaitingForReplica())
	require.Contains(p.t, p.CLI("replica", "forget", home).OK(), "Turns failed: 1")
}
