//go:build linux

package robustness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/client"
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/internal/testenv/servers"
)

// crashPoints is the folder, in the yard, through which internal/sqldb is told where to die.
const crashPoints = "crash-points"

var builtWithCrashPoints = sync.OnceValues(func() (string, error) {
	yard, err := servers.NewYard()
	if err != nil {
		return "", err
	}
	return deployment.Build(yard.Dir, "crashpoints")
})

// killAtEachCommit repeats one cycle, and kills at its first commit, then at its second, until it has no more.
func killAtEachCommit(tr *trial, _ *rand.Rand) {
	for _, store := range []string{server.Runtime, server.Supervise, server.Audit} {
		for _, side := range []string{"before", "after"} {
			commits := 0
			for tr.killAt(filepath.Join(tr.Yard.Dir, crashPoints, store, side), commits) {
				commits++
			}
			tr.t.Logf("killed %s each of %d commits of %s", side, commits, store)
			require.GreaterOrEqual(tr.t, commits, 4, "the crash points miss commits")
		}
	}
	tr.faults-- // Each kill has been counted.
}

// killAt runs a cycle in which the process dies at a point once it has passed it so often, and reports whether it did.
func (tr *trial) killAt(point string, passes int) (killed bool) {
	require.NoError(tr.t, os.MkdirAll(point, 0o700))
	for n := range passes {
		require.NoError(tr.t, os.WriteFile(filepath.Join(point, fmt.Sprint("pass-", n)), nil, 0o600))
	}
	stop := filepath.Join(point, "stop")
	require.NoError(tr.t, os.WriteFile(stop, nil, 0o600))
	defer os.RemoveAll(point)

	cycle := tr.cycles
	tr.cycles++
	done := make(chan struct{})
	go func() {
		defer close(done)
		story{tr.caller(tr.tenants[0], 100+cycle), fmt.Sprint("agent-", cycle)}.cycle()
	}()
	tr.await("the cycle to end", func() bool {
		if slices.ContainsFunc(tr.Nodes, func(node *deployment.Node) bool { return !node.Running() }) {
			require.NoFileExists(tr.t, stop, "a process has died by itself")
			killed = true
			tr.kills++
			tr.faults++
			require.NoError(tr.t, tr.Start())
		}
		select {
		case <-done:
			// If the file is gone and no process has died, one is about to.
			return killed || os.Remove(stop) == nil
		case <-time.After(time.Millisecond):
			return false
		}
	})
	return killed
}

// cycle is the life of an agent with one approved call, and then that of an approved ask.
func (s story) cycle() {
	s.apply(true, "", `{"tool": "shell", "input": `+shellInput(fmt.Sprintf("%s+0", s.agent))+`}`)
	s.runApproved()
	s.agent += "-asks"
	for _, step := range s.stepsOfAnAsk() {
		// Without this a projector would take several steps in one commit.
		s.catchUp()
		step()
	}
	s.catchUp()
}

func (s story) stepsOfAnAsk() []func() {
	var id string
	return []func(){
		func() { id = s.post(rules{quorum: 1}) },
		func() {
			s.send(promise.Call{Op: promise.Decide, By: deciders()[0], Key: s.newKey(), PendingID: id, Decision: approval()})
		},
		func() { s.claim(id) },
	}
}

// catchUp returns once both projections have reached the journal's head.
func (s story) catchUp() {
	s.insist(promise.Call{Op: promise.Other, By: robot}, func(ctx context.Context, via *client.Client, _ *promise.Call) error {
		_, err := via.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{Limit: 1})
		if err == nil {
			_, err = via.Audit.ListEntries(ctx, &auditv1.ListEntriesRequest{Limit: 1})
		}
		return err
	})
}
