package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/modeltest"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
)

// embedded is one process on SQLite, whatever REINS_E2E says.
type embedded struct {
	*reins
	data string
}

func startEmbedded(t *testing.T) embedded {
	r := startWith(t, deployment.Options{})
	return embedded{r, r.Nodes[0].Data}
}

func (e embedded) backUp() string {
	e.t.Helper()
	file := filepath.Join(e.t.TempDir(), "backup.tar.gz")
	e.CLI("backup", file, "--data", e.data).OK()
	return file
}

// restore loses the data folder, and starts again from a backup.
func (e embedded) restore(file string, flags ...string) string {
	e.t.Helper()
	e.Kill()
	require.NoError(e.t, os.RemoveAll(e.data))
	said := e.CLI(append([]string{"restore", file, "--data", e.data}, flags...)...).OK()
	e.Restart()
	return said
}

// wholeLog returns a tenant's audit log as it is stored.
func wholeLog(c *caller) (lines []string) {
	for page := c.Get("/v1/audit/entries?limit=500").OK(); ; {
		for _, entry := range page.Items("items") {
			lines = append(lines, string(entry.Body))
		}
		if page.JSON("next") == "" {
			return lines
		}
		page = c.Get("/v1/audit/entries?limit=500&cursor=" + url.QueryEscape(page.String("next"))).OK()
	}
}

// unfinished is one of each kind of work that a backup can catch. Each command adds a line to the file "ran".
type unfinished struct {
	workspace                      string
	parked, held, running, batch   turn
	pending, blocking, unrun       string
	openAsk, approvedAsk, spentAsk string
}

func leaveUnfinished(t *testing.T, e embedded) (u unfinished) {
	u.workspace = e.Scripted("worker", "echo worker >> ran")
	u.parked, u.held = e.Submit("worker", "s", "first"), e.Submit("worker", "s", "second")
	u.pending = u.parked.Parked()
	apply := func(name, script string) {
		e.Apply(fmt.Sprintf(`{name: %s, workspace: {root: %q}, harness: {kind: native, model: {provider: scripted, script: [%s, {text: done}]}}}`, name, u.workspace, script))
	}
	apply("batch", `{calls: [{tool: shell, input: {command: "echo one >> ran"}}, {tool: shell, input: {command: "echo two >> ran"}}]}`)
	u.batch = e.Submit("batch", "s", "go")
	u.blocking, u.unrun = u.batch.Parked(), u.batch.wait().GetPendingIds()[1]
	e.Approve(u.unrun)
	apply("slow", `{tool: shell, input: {command: "echo slow >> ran; sleep 1000"}}`)
	u.running = e.Submit("slow", "s", "go")
	e.Approve(u.running.Parked())
	require.Eventually(t, func() bool { return u.ran() == "slow\n" }, patience, 5*time.Millisecond)

	u.openAsk, u.approvedAsk, u.spentAsk = e.Ask("open"), e.Ask("approved"), e.Ask("claimed")
	e.Approve(u.approvedAsk)
	e.Approve(u.spentAsk)
	e.Post("/v1/asks/"+u.spentAsk+"/claim", "").OK()
	return u
}

func (u unfinished) ran() string {
	lines, _ := os.ReadFile(filepath.Join(u.workspace, "ran"))
	return string(lines)
}

// finish does all the work, and checks that each piece runs once.
func (u unfinished) finish(t *testing.T, e embedded) {
	t.Helper()
	e.Approve(u.pending)
	assert.Equal(t, "done", u.parked.Ended().GetText())
	e.Approve(u.held.Parked())
	assert.Equal(t, "done", u.held.Ended().GetText())
	e.Approve(u.blocking)
	assert.Equal(t, "done", u.batch.Ended().GetText())
	e.Approve(u.openAsk)
	e.Post("/v1/asks/"+u.approvedAsk+"/claim", "").OK()
	e.Post("/v1/asks/"+u.spentAsk+"/claim", "").Fails(fault.AlreadyResolved)
	assert.Equal(t, "slow\nworker\nworker\none\ntwo\n", u.ran())
}

func TestARestoreRunsNothingThatMayHaveRunSince(t *testing.T) {
	e := startEmbedded(t)
	u := leaveUnfinished(t, e)
	acme := e.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "ann", Tenant: "acme", Scopes: []string{"admin"}})
	revoked := e.NewToken("bob", "read")
	before := map[*caller][]string{e.caller: wholeLog(e.caller), acme: wholeLog(acme)}
	oldLog := e.Get("/v1/audit/entries").OK().String("logId")
	file := e.backUp()
	u.finish(t, e)
	e.CLI("token", "revoke", revoked.TokenID).OK()
	ran := u.ran()

	said := e.restore(file)
	assert.Contains(t, said, "pending actions 3, approved asks 1, turns 4")
	assert.Contains(t, said, "Tokens revoked since the backup work again")
	assert.Empty(t, revoked.Get("/v1/pending").OK().Items("items"))
	for _, id := range []string{u.pending, u.blocking, u.openAsk} {
		action := e.Get("/v1/pending/" + id).OK()
		assert.Equal(t, "retired", action.String("status"))
		assert.Equal(t, "superseded", action.String("resolution.reason"))
		e.Post("/v1/pending/"+id+"/decision", `{"kind": "approve"}`).Fails(fault.AlreadyResolved)
	}
	assert.Contains(t, e.Post("/v1/asks/"+u.approvedAsk+"/claim", "").Fails(fault.AlreadyResolved), "backup")
	for _, id := range []string{u.unrun, u.approvedAsk} {
		assert.Equal(t, "unknown", e.Get("/v1/audit/entries?kind=execution.finished&pendingId="+id).OK().String("items.0.outcome"))
	}
	for _, turn := range []turn{u.parked, u.held, u.running, u.batch} {
		ended := turn.Ended()
		assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_FAILED, ended.GetStatus())
		assert.Contains(t, ended.GetError(), "backup")
	}
	for c, retired := range map[*caller]string{e.caller: "3", acme: "0"} {
		page, shared := c.Get("/v1/audit/entries?kind=backup.restored").OK(), len(before[c])
		assert.Equal(t, before[c], wholeLog(c)[:shared])
		assert.Equal(t, retired, page.JSON("items.0.retired"))
		assert.Equal(t, strconv.Itoa(shared), page.JSON("items.0.previousSize"))
		assert.Equal(t, oldLog, page.String("items.0.previousLogId"))
		assert.Equal(t, page.String("logId"), page.String("items.0.logId"))
		assert.NotEqual(t, oldLog, page.String("logId"))
	}

	next := e.Submit("worker", "s", "third")
	e.Approve(next.Parked())
	assert.Equal(t, "done", next.Ended().GetText())
	assert.Equal(t, ran+"worker\n", u.ran())
}

// leaveNote starts a turn that has written a file in a workspace of Reins's making, and parks before it reads it.
func leaveNote(e embedded) (check func()) {
	e.Apply(`{name: writer, harness: {kind: native, model: {provider: scripted, script: [
  {tool: shell, input: {command: "echo kept | rev > note; ln -s note link; mkfifo fifo"}}, {tool: shell, input: {command: "cat link"}}, {text: done}]}}}`)
	writing := e.Submit("writer", "s", "go")
	e.Approve(writing.Parked())
	reading := writing.Parked()
	return func() {
		e.Approve(reading)
		writing.Ended()
		assert.Contains(e.t, e.Get("/v1/pending/"+reading+"/trace").OK().JSON("steps.1.result"), "tpek")
	}
}

func TestAPlannedMoveKeepsUnfinishedWork(t *testing.T) {
	e := startEmbedded(t)
	u, checkNote := leaveUnfinished(t, e), leaveNote(e)
	e.Kill()
	file := e.backUp()
	assert.Contains(t, e.CLI("restore", file, "--data", e.data).Stderr, "not empty")
	assert.Contains(t, e.restore(file, "--keep-pending"), "Kept: pending actions 4, approved asks 1, turns 5")
	u.finish(t, e)
	checkNote()
	assert.Equal(t, "true", e.Get("/v1/audit/entries?kind=backup.restored").OK().JSON("items.0.keptPending"))
}

func TestACodexConversationSurvivesAMoveToAnotherFolder(t *testing.T) {
	testenv.Program(t, "codex", codex.Install)
	model := modeltest.New(t, modeltest.Plays(map[string][]modeltest.Script{"go": {modeltest.Shell("echo x >> count")}}))
	r := startWith(t, deployment.Options{Env: []string{"OPENAI_API_KEY=" + model.Key}})
	e := embedded{r, r.Nodes[0].Data}
	e.Apply(fmt.Sprintf("{name: coder, harness: {kind: codex, model: {baseUrl: %q}}}", model.URL))
	coding := e.Submit("coder", "s", "go")
	pending := coding.Parked()
	require.NoError(t, e.Stop())
	file := e.backUp()
	require.NoError(t, os.RemoveAll(e.data))

	e.data = filepath.Join(e.Yard.Dir, "moved")
	e.Nodes[0].Args = append(e.Nodes[0].Args, "--data", e.data)
	e.restore(file, "--keep-pending")
	e.Approve(pending)
	e.Approve(coding.Parked()) // A request names its folder, so this is a different one.
	ended := coding.Ended()
	assert.Equal(t, "done", ended.GetText(), "%v", ended)
	counts, _ := filepath.Glob(filepath.Join(e.data, "agents/*/*/workspace/count"))
	require.Len(t, counts, 1)
	count, err := os.ReadFile(counts[0])
	require.NoError(t, err)
	assert.Equal(t, "x\n", string(count))
}

func TestNoCursorOrLogIDOfAnUndoneHistoryPasses(t *testing.T) {
	e := startEmbedded(t)
	feeds := []string{"/v1/events?cursor=", "/v1/audit/events?cursor=", "/v1/agents/asker/events?kinds=request&cursor="}
	// cursors makes an event in every feed, and returns where each then stands.
	cursors := func(c *caller) (paths []string) {
		var open []*feed
		for _, path := range feeds {
			open = append(open, c.Feed(path, "Accept: text/event-stream"))
		}
		c.Ask("mark")
		for i, f := range open {
			f.Next()
			paths = append(paths, feeds[i]+url.QueryEscape(f.LastID), feeds[i]+url.QueryEscape(c.Feed(feeds[i]).Header.Get("Reins-Cursor")))
		}
		return append(paths, feeds[0]+url.QueryEscape(c.Get("/v1/pending").OK().String("feedCursor")),
			feeds[1]+url.QueryEscape(c.Get("/v1/audit/entries").OK().String("feedCursor")))
	}
	// latecomer makes a tenant that the backup lacks, and so gets no entry about a restore.
	latecomer := func() *caller {
		return e.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "ann", Tenant: "late", Scopes: []string{"admin"}})
	}
	early := cursors(e.caller)
	file := e.backUp()
	logIDs := map[string]bool{}
	// The second round undoes a history that itself began with a restore of the same file.
	for range 2 {
		late := latecomer()
		undone, undoneLate := cursors(e.caller), cursors(late)
		logIDs[late.Get("/v1/audit/entries").OK().String("logId")] = true
		e.restore(file)
		late = latecomer()
		for range 10 {
			e.Ask("takes an undone event's number")
			late.Ask("so does this")
		}
		for i := range undone {
			assert.Contains(t, e.Get(undone[i]).Fails(fault.Invalid), "backup")
			assert.Contains(t, late.Get(undoneLate[i]).Fails(fault.Invalid), "backup")
		}
		assert.NotContains(t, logIDs, late.Get("/v1/audit/entries").OK().String("logId"))
		for _, path := range early {
			assert.Regexp(t, `superseded|backup\.restored`, string(e.Feed(path).Next().Body), path)
		}
	}

	current := cursors(e.caller)
	following, err := e.WatchAudit(e.Context(), &auditv1.WatchEntriesRequest{})
	require.NoError(t, err)
	for _, prompt := range []string{"before a restart", "after it"} {
		e.Ask(prompt)
		entry, err := following.Next()
		require.NoError(t, err)
		assert.Equal(t, prompt, entry.GetRequestCreated().GetPrompt())
		e.Kill()
		e.Restart()
	}
	for _, path := range current {
		assert.Contains(t, string(e.Feed(path).Next().Body), "before a restart", path)
	}
}

func TestABackupUnderLoadHoldsAllThatWasAcknowledged(t *testing.T) {
	e := startEmbedded(t)
	var acknowledged atomic.Int64
	var stop atomic.Bool
	var askers sync.WaitGroup
	defer askers.Wait()
	defer stop.Store(true)
	for range 4 {
		askers.Go(func() {
			for !stop.Load() {
				if _, err := e.Runtime.CreateAsk(t.Context(), &runtimev1.CreateAskRequest{Agent: "asker", Prompt: "?"}); !assert.NoError(t, err) {
					return
				}
				acknowledged.Add(1)
			}
		})
	}
	require.Eventually(t, func() bool { return acknowledged.Load() > 100 }, patience, time.Millisecond)
	least := acknowledged.Load()
	file := e.backUp()
	stop.Store(true)
	askers.Wait()

	e.restore(file)
	restored := e.Get("/v1/audit/entries?kind=backup.restored").OK()
	retired, err := strconv.ParseInt(restored.JSON("items.0.retired"), 10, 64)
	require.NoError(t, err)
	assert.GreaterOrEqual(t, retired, least)
	assert.Len(t, wholeLog(e.caller), int(2+2*retired), "the first token, each ask, the restore and each retirement")
	assert.Empty(t, e.Get("/v1/pending").OK().Items("items"))
}

func TestACopyToPostgresCarriesOnWhereSQLiteStopped(t *testing.T) {
	e, postgres := startEmbedded(t), sqltest.Postgres(t).Postgres
	e.restore(e.backUp()) // Eras must carry over too.
	u, checkNote := leaveUnfinished(t, e), leaveNote(e)
	reader := e.NewToken("bob", "read")
	cursor := reader.Get("/v1/pending").OK().String("feedCursor")
	last := e.Post("/v1/asks", `{"agent": "asker", "prompt": "last"}`, "Idempotency-Key: k").OK().String("id")
	log := wholeLog(e.caller)

	assert.Contains(t, e.CLI("copy", "--data", e.data, "--postgres", postgres).Stderr, "stop it first")
	e.Kill()
	e.CLI("copy", "--data", e.data, "--postgres", postgres).OK()
	assert.ErrorContains(t, e.Start(), "moved to PostgreSQL")
	for _, args := range [][]string{
		{"serve", "--data", filepath.Join(e.data, "copied-to-postgres"), "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"},
		{"copy", "--data", e.data, "--postgres", sqltest.Postgres(t).Postgres},
		{"backup", filepath.Join(t.TempDir(), "stale"), "--data", e.data},
	} {
		assert.Contains(t, e.CLI(args...).Stderr, "to PostgreSQL")
	}

	e.Nodes[0].Args = append(e.Nodes[0].Args, "--postgres", postgres)
	e.Restart()
	assert.Equal(t, log, wholeLog(e.caller)[:len(log)])
	assert.Equal(t, last, e.Post("/v1/asks", `{"agent": "asker", "prompt": "last"}`, "Idempotency-Key: k").OK().String("id"))
	feed := reader.Feed("/v1/events?cursor=" + url.QueryEscape(cursor))
	u.finish(t, e)
	assert.Equal(t, last, feed.Next().String("pending.id"))
	assert.Equal(t, u.pending, feed.Next().String("pendingId"))
	checkNote()

	other := startEmbedded(t)
	ask := other.Ask("still here")
	other.Kill()
	assert.Contains(t, other.CLI("copy", "--data", other.data, "--postgres", postgres).Stderr, "not empty")
	other.Restart()
	other.Approve(ask)
}
