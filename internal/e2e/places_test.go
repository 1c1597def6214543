package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/server"
)

// in runs a shell command in an agent's sandbox, and returns what it printed.
func (c *caller) in(agent, script string) string {
	c.of.t.Helper()
	reply, err := c.Runtime.RunCommand(c.Context(), &runtimev1.RunCommandRequest{Agent: agent, Args: []string{"sh", "-ec", script}})
	require.NoError(c.of.t, err)
	require.Zero(c.of.t, reply.GetExitCode(), reply.GetStderr())
	return strings.TrimSpace(reply.GetStdout())
}

func (c *caller) startAgent(plan string) {
	c.of.t.Helper()
	c.Apply(plan)
	name, _, _ := strings.Cut(strings.TrimPrefix(plan, "name: "), "\n")
	c.Post("/v1/agents/"+name+"/start", "{}").OK()
}

// startFolders lists the folders of all starts, on every replica.
func (r *reins) startFolders() (folders []string) {
	for _, node := range r.Playing(server.Runtime) {
		found, _ := filepath.Glob(filepath.Join(node.Data, "agents", "j_*", "*"))
		folders = append(folders, found...)
	}
	return folders
}

func (r *reins) scratch() string {
	dir, err := r.Yard.Mkdir("scratch")
	require.NoError(r.t, err)
	return dir
}

func soon(t *testing.T, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, patience, 20*time.Millisecond, what)
}

func isThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func TestLifecyclesAndGitWorkspaces(t *testing.T) {
	t.Parallel()
	r := start(t)
	dir := r.scratch()
	origin := exec.Command("sh", "-ec", `git init -q origin; cd origin; echo one >f; git add f; git -c user.name=a -c user.email=a@b commit -qm one; git tag v1
		echo two >f; git -c user.name=a -c user.email=a@b commit -qam two`)
	origin.Dir, origin.Env = dir, r.Env
	run(t, origin).OK()

	r.startAgent(fmt.Sprintf("name: clone\nharness: {kind: none}\nworkspace: {kind: git, repository: %s/origin, ref: v1}", dir))
	assert.Equal(t, "one\n2", r.in("clone", "cat f; echo x >g; git add g; git commit -qm mine; git rev-list --count HEAD"))
	assert.Equal(t, dir+"/origin", r.in("clone", "git remote get-url origin"))
	assert.Equal(t, "closed", r.in("clone", "cat "+dir+"/origin/f 2>/dev/null || echo closed"))
	assert.Contains(t, r.Submit("clone", "s", "hi").Ended().GetError(), "harness is none")
	assert.Contains(t, r.Do("PUT", "/v1/agents/clone", `{"harness": {"kind": "none"}}`).Fails(fault.Invalid), "reins agent stop clone")
	r.CLI("agent", "stop", "clone").OK()
	assert.Empty(t, r.startFolders())

	r.Apply(fmt.Sprintf("name: bad\nharness: {kind: none}\nworkspace: {kind: git, repository: %s/origin, ref: nowhere, root: %[1]s/half}", dir))
	assert.Contains(t, r.Post("/v1/agents/bad/start", "{}").Fails(fault.Invalid), "git checkout")
	r.Apply(fmt.Sprintf("name: bad\nharness: {kind: none}\nworkspace: {root: %s/missing}", dir))
	assert.Contains(t, r.Post("/v1/agents/bad/start", "{}").Fails(fault.Invalid), "workspace.root")
	r.Apply("name: bad\nharness: {kind: none}\nsandbox: {lifecycle: attached, name: missing}")
	assert.Contains(t, r.Post("/v1/agents/bad/start", "{}").Fails(fault.Invalid), "no sandbox")
	left, _ := os.ReadDir(dir)
	assert.Len(t, left, 1, "a failed start leaves nothing")

	r.startAgent("name: kept\nharness: {kind: none}\nsandbox: {lifecycle: durable}\nworkspace: {lifecycle: durable}")
	r.in("kept", "echo work >w; echo home >~/h")
	for _, node := range r.Playing(server.Runtime) { // Whichever replica is asked, the agent goes back to its files.
		r.Via(node).CLI("agent", "stop", "kept").OK()
		r.Via(node).CLI("agent", "start", "kept").OK()
		assert.Equal(t, "work\nhome", r.Via(node).in("kept", "cat w ~/h"))
	}

	r.startAgent(fmt.Sprintf("name: mine\nharness: {kind: none}\nworkspace: {kind: git, repository: %s/origin, root: %[1]s/mine}", dir))
	r.in("mine", "echo three >f")
	r.CLI("agent", "delete", "mine").OK()
	assert.Equal(t, "three\n", contentOf(t, dir+"/mine/f"))
	assert.Equal(t, "two\n", contentOf(t, dir+"/origin/f"))
}

func TestHooks(t *testing.T) {
	t.Parallel()
	r := start(t)
	dir := r.scratch()
	r.Apply(fmt.Sprintf(`name: hooked
harness: {kind: none}
workspace: {root: %s}
hooks:
  beforeStart:
    - run: [sh, -c, 'echo noise; echo "{\"state\": {\"n\": 9007199254740993}, \"watches\": [{\"id\": \"all\", \"recursive\": true}]}"']
    - run: [sh, -c, 'test -e may-start || { echo not yet >&2; exit 3; }']
  afterStart: [{run: ["false"]}, {run: [sh, -c, 'cat >started']}]
  beforeStop: [{run: [sleep, "600"], timeout: 100ms}]
  afterStop: [{run: [sh, -c, 'cat >stopped']}]`, dir))
	told := func(name string) string { return contentOf(t, filepath.Join(dir, name)) }

	assert.Equal(t, "beforeStart hook 2 (sh) failed: exit status 3: not yet", r.Post("/v1/agents/hooked/start", "{}").Fails(fault.Invalid))
	assert.Contains(t, told("started"), `"result":{"ok":false,"error":"beforeStart hook 2`)
	assert.Empty(t, r.startFolders())

	events := r.Feed("/v1/agents/hooked/events?kinds=sandbox")
	require.NoError(t, os.WriteFile(dir+"/may-start", nil, 0o600))
	r.Post("/v1/agents/hooked/start", "{}").OK()
	assert.Contains(t, told("started"), `"root":"`+dir+`"},"state":{"n":9007199254740993},"result":{"ok":true}`)
	assert.Equal(t, "afterStart hook 1", events.Next().String("subject"))
	ready := events.Next()
	assert.Equal(t, "true", ready.JSON("ready"))

	r.Kill()
	r.Restart()
	events = r.Feed("/v1/agents/hooked/events?kinds=sandbox&cursor=" + ready.String("cursor"))
	assert.Equal(t, "true", events.Next().JSON("ready"), "the hook's watch is back")
	require.NoError(t, os.WriteFile(dir+"/new", nil, 0o600))
	seen := events.Next()
	assert.Equal(t, "all", seen.String("watch"))
	assert.JSONEq(t, `[{"type": "create", "path": "new"}]`, seen.JSON("changes"))

	for _, node := range r.Playing(server.Runtime) {
		assert.Contains(t, r.Via(node).CLI("agent", "stop", "hooked").Stderr, "beforeStop hook 1 (sleep) failed: it ran past its time limit of 100ms")
	}
	assert.Contains(t, told("stopped"), `"ok":false`)
	assert.Equal(t, "started", r.Get("/v1/agents/hooked").OK().String("status"))
	r.Do("DELETE", "/v1/agents/hooked?force=true", "").OK()
	assert.Contains(t, told("stopped"), `"state":{"n":9007199254740993},"result":{"ok":true}`)
	assert.Empty(t, r.startFolders())
}

func TestAPlansWatchFeedsTheAgentsEvents(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.startAgent("name: watcher\nharness: {kind: none}\nworkspace: {watches: [{id: top}]}")
	events := r.Feed("/v1/agents/watcher/events?kinds=sandbox&cursor=0")
	assert.Equal(t, "true", events.Next().JSON("ready"))
	r.in("watcher", "mkdir new")
	seen := events.Next()
	assert.Equal(t, "top", seen.String("watch"))
	assert.Equal(t, "new", seen.String("changes.0.path"))
}

func TestSandboxCalls(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.startAgent("name: box\nharness: {kind: none}")
	const at = "/v1/agents/box/sandbox"
	changes := r.Feed(at + "/changes?recursive=true")
	assert.Equal(t, "true", changes.Next().JSON("ready"))

	write := r.Command("sandbox", "write", "box", "a.bin")
	write.Stdin = strings.NewReader("\xff\x00one")
	run(t, write).OK()
	assert.JSONEq(t, `[{"type": "create", "path": "a.bin"}]`, changes.Next().JSON("changes"))
	for _, node := range r.Playing(server.Runtime) {
		assert.Equal(t, "\xff\x00one", r.Via(node).CLI("sandbox", "read", "box", "a.bin").Stdout)
		reports, err := r.Via(node).Runtime.WatchFiles(r.Context(), &runtimev1.WatchFilesRequest{Agent: "box"})
		require.NoError(t, err)
		first, err := reports.Recv()
		require.NoError(t, err)
		assert.True(t, first.GetReport().GetReady())
	}
	saved := r.CLI("sandbox", "checkpoint", "box", "--comment", "first").OK()

	failed := r.CLI("sandbox", "run", "box", "--env", "WORD=hush", "--", "sh", "-c", "echo $WORD; echo err >&2; rm a.bin; touch b c; exit 7")
	assert.Equal(t, []any{"hush\n", "err\n", 7}, []any{failed.Stdout, failed.Stderr, failed.Code})
	page := r.Get(at + "/files?limit=1").OK()
	assert.Equal(t, "b", page.String("items.0.name"))
	assert.Equal(t, "c", r.Get(at+"/files?cursor="+page.String("next")).OK().String("items.0.name"))
	assert.Equal(t, "true", r.Post(at+"/commands", `{"args": ["sleep", "600"], "wait": "0.05s"}`).OK().JSON("timedOut"))

	assert.Equal(t, "first", r.Get(at+"/checkpoints").OK().String("items.0.comment"))
	r.Post(at+"/checkpoints/nope/restore", "{}").Fails(fault.NotFound)
	r.CLI("sandbox", "restore", "box", saved).OK()
	r.CLI("sandbox", "delete-checkpoint", "box", saved).OK()
	assert.Empty(t, r.Get(at+"/checkpoints").OK().Items("items"))
	for range 2 {
		r.Post(at+"/commands", `{"args": ["sh", "-c", "echo x >>count"]}`, "Idempotency-Key: once").OK()
	}
	assert.Equal(t, "a.bin\ncount\nx", r.in("box", "ls -A; cat count"))

	r.Get(at + "/file?path=b").Fails(fault.NotFound)
	r.Get(at + "/file?path=../sandbox/home/.profile").Fails(fault.Forbidden)
	assert.Contains(t, r.Post(at+"/commands", `{"args": ["no-such-program"]}`).Fails(fault.Invalid), "no-such-program")
	runner := r.NewToken("runner", "run")
	runner.Get(at + "/file?path=count").OK()
	runner.Post(at+"/commands", `{"args": ["true"]}`).Fails(fault.Forbidden)
	runner.Post(at+"/file", `{"path": "x"}`).Fails(fault.Forbidden)

	log := r.CLI("audit", "log", "--json").OK()
	for _, wanted := range []string{`"env":["WORD"]`, `"outcome":"exit status 7"`, `"path":"a.bin"`, `"operation":"restore"`} {
		assert.Contains(t, log, wanted)
	}
	assert.NotContains(t, log, "hush")

	last := r.Feed(at + "/changes?path=.")
	last.Next()
	r.CLI("agent", "stop", "box").OK()
	assert.Contains(t, r.Get(at+"/files").Fails(fault.Invalid), "reins agent start box")
	assert.Equal(t, fault.Invalid, last.End())

	root := r.Scripted("busy", "true")
	turn := r.Submit("busy", "s", "go")
	pending := turn.Parked()
	saved = r.CLI("sandbox", "checkpoint", "busy").OK()
	assert.Contains(t, r.CLI("sandbox", "restore", "busy", saved, "--force").Stderr, "under way")
	r.Approve(pending)
	turn.Ended()
	require.NoError(t, os.WriteFile(root+"/mine", nil, 0o600))
	soon(t, "an attached folder needs force", func() bool {
		return strings.Contains(r.CLI("sandbox", "restore", "busy", saved).Stderr, "force: is required")
	})
	assert.FileExists(t, root+"/mine")
}
