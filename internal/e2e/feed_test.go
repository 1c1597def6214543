package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

func TestTheFeedGoesOnFromAListing(t *testing.T) {
	r := start(t)
	r.Scripted("fixer", "true")
	id := r.Submit("fixer", "s", "first").Parked()
	page := r.Get("/v1/pending").OK()
	require.Equal(t, id, page.String("items.0.id"))
	r.Submit("fixer", "s", "held")
	assert.Equal(t, "1", r.Get("/v1/pending").OK().JSON("items.0.queued"))
	r.Post("/v1/agents/fixer/sessions/s/reset", "{}").OK()

	events := r.Feed("/v1/events?cursor="+page.String("feedCursor"), "Accept: text/event-stream")
	updated := events.Next()
	assert.Equal(t, "pending.updated", updated.String("kind"))
	assert.Equal(t, "1", updated.JSON("queued"))
	resolved := r.Feed("/v1/events", "Accept: text/event-stream", "Last-Event-ID: "+events.LastID).Next()
	assert.Equal(t, id, resolved.String("pendingId"))
	assert.Equal(t, "reset", resolved.String("resolution.reason"))
	assert.JSONEq(t, string(r.Get("/v1/pending/"+id).OK().Body), r.Get("/v1/pending?status=retired").OK().JSON("items.0"))
}

func TestTheInboxShowsNothingOfOtherTenantsOrAgents(t *testing.T) {
	r := start(t)
	stranger := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "eve", Scopes: []string{"admin"}, Tenant: "other"})
	narrow := r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "ana", Scopes: []string{"decide"}, Agents: []string{"mine"}})
	secret := r.Ask("secret")
	for _, outsider := range []*caller{stranger, narrow} {
		assert.Empty(t, outsider.Get("/v1/pending?status=all").OK().Items("items"))
		outsider.Get("/v1/pending/" + secret + "?wait=1m").Fails(fault.NotFound)
		outsider.Get("/v1/pending/" + secret + "/trace").Fails(fault.NotFound)
		outsider.Post("/v1/pending/"+secret+"/decision", `{"kind": "approve"}`).Fails(fault.NotFound)
	}
	foreign := r.Get("/v1/pending").OK().String("feedCursor")
	assert.Equal(t, stranger.Get("/v1/events?cursor=nonsense").Fails(fault.Invalid), stranger.Get("/v1/events?cursor="+foreign).Fails(fault.Invalid))

	own := stranger.Ask("own")
	assert.Equal(t, own, stranger.Feed("/v1/events?cursor=0").Next().String("pending.id"))
	own = r.Post("/v1/asks", `{"agent": "mine", "prompt": "own"}`).OK().String("id")
	assert.Equal(t, own, narrow.Feed("/v1/events?cursor=0").Next().String("pending.id"))
}

// applyShellBatch saves an agent whose model asks, in one reply, to run so many different commands.
func applyShellBatch(c *caller, agent string, count int) {
	calls := make([]string, count)
	for i := range calls {
		calls[i] = fmt.Sprintf(`{"tool": "shell", "input": {"command": "echo %d"}}`, i)
	}
	c.Apply(fmt.Sprintf(`{"name": %s, "harness": {"kind": "native", "model": {"provider": "scripted", "script": [{"calls": [%s]}, {"text": "done"}]}}}`,
		quote(agent), strings.Join(calls, ", ")))
}

func TestTenThousandEventsArriveOnceInOrderAcrossReconnects_Field17(t *testing.T) {
	const writers, each = 50, 200
	r := start(t)
	var writing sync.WaitGroup
	defer writing.Wait()
	for writer := range writers {
		writing.Go(func() {
			for i := 0; i < each && !t.Failed(); i++ {
				_, err := r.Runtime.CreateAsk(t.Context(), &runtimev1.CreateAskRequest{Agent: fmt.Sprint("writer-", writer), Prompt: strconv.Itoa(i)})
				assert.NoError(t, err)
			}
		})
	}
	random, next, cursor := rand.New(rand.NewPCG(17, 17)), map[string]int{}, "0"
	for left := writers * each; left > 0; {
		ctx, hangUp := context.WithCancel(r.Context())
		stream, err := r.Inbox.WatchInbox(ctx, &supervisev1.WatchInboxRequest{Cursor: cursor})
		require.NoError(t, err)
		for range min(1+random.IntN(400), left) {
			reply, err := stream.Recv()
			require.NoError(t, err)
			action := reply.GetEvent().GetPendingCreated().GetPending()
			require.Equal(t, strconv.Itoa(next[action.GetAgent()]), action.GetPrompt())
			next[action.GetAgent()]++
			left, cursor = left-1, reply.GetEvent().GetCursor()
		}
		hangUp()
	}
	assert.Equal(t, cursor, r.Get("/v1/pending?limit=1").OK().String("feedCursor"))
}

var collections = regexp.MustCompile(`\d+->\d+->(\d+) MB`)

// liveHeap makes garbage, by listing, until the processes that serve feeds have collected it. It returns the MB that
// they found in use. They must run with GODEBUG=gctrace=1.
func (r *reins) liveHeap() (total int) {
	for _, node := range r.Playing(server.Supervise) {
		via, ctx, earlier := r.Via(node), r.Context(), len(node.Log())
		var found [][]string
		for ; len(found) < 2; found = collections.FindAllStringSubmatch(node.Log()[earlier:], -1) { // The first may have begun before.
			_, err := via.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{Limit: 500})
			require.NoError(r.t, err)
		}
		size, _ := strconv.Atoi(found[1][1])
		total += size
	}
	return total
}

func TestAReaderThatStallsForAHundredThousandEventsHoldsUpNobodyAndCatchesUp_Field18(t *testing.T) {
	// Each held turn updates every action that it waits behind.
	const actions, held = 200, 500
	r := start(t, "GODEBUG=gctrace=1")
	applyShellBatch(r.caller, "fixer", actions)
	r.Submit("fixer", "s", "go").Parked()
	stalled, err := r.NewToken("slow", "read").Inbox.WatchInbox(r.Context(), &supervisev1.WatchInboxRequest{})
	require.NoError(t, err)
	_, err = stalled.Header()
	require.NoError(t, err)
	before := r.liveHeap()
	for range held {
		r.Submit("fixer", "s", "wait")
	}

	live := r.Feed("/v1/events")
	assert.Equal(t, r.Ask("Still there?"), live.Next().String("pending.id"))
	// Kept for the reader, the events would take about 20 MB.
	assert.Less(t, r.liveHeap()-before, 12, "MB that the server holds on to")
	for i := range actions * held {
		reply, err := stalled.Recv()
		require.NoError(t, err)
		require.Equal(t, uint32(i/actions+1), reply.GetEvent().GetPendingUpdated().GetQueued())
	}
}

func TestADeletedIndexIsRebuiltWithTheSameCursors(t *testing.T) {
	r := startWith(t, deployment.Options{})
	r.Approve(r.Ask("one"))
	r.Ask("two")
	snapshot := func() (bodies []string) {
		events := r.Feed("/v1/events?cursor=0")
		for range 3 {
			bodies = append(bodies, string(events.Next().Body))
		}
		return append(bodies, string(r.Get("/v1/pending?status=all").OK().Body))
	}
	before := snapshot()
	r.Nodes[0].Kill()
	files, err := filepath.Glob(filepath.Join(r.Nodes[0].Data, "supervise.db*"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		require.NoError(t, os.Remove(file))
	}
	r.Restart()
	assert.Equal(t, before, snapshot())
}
