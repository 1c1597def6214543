package e2e

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// startAlone is for the limits of one process, which a cluster would multiply. It also returns another tenant's admin.
func startAlone(t *testing.T, env ...string) (*reins, *caller) {
	t.Helper()
	if clustered() {
		t.Skip("the limit is one process's")
	}
	return startOne(t, env...)
}

func startOne(t *testing.T, env ...string) (*reins, *caller) {
	t.Helper()
	t.Parallel()
	r := capped(startWith(t, deployment.Options{Env: env}))
	return r, r.NewTokenFor(&runtimev1.CreateTokenRequest{Name: "admin", Scopes: []string{auth.Admin}, Tenant: "acme"})
}

// assertOverloaded checks that both ways in name the limit and give the same hint.
func assertOverloaded(t *testing.T, limit string, hint time.Duration, overGRPC error, overREST reply) {
	t.Helper()
	assert.Contains(t, overREST.Fails(fault.Overloaded), limit)
	assert.Equal(t, fmt.Sprint(hint.Seconds()), overREST.Header.Get("Retry-After"))
	require.ErrorIs(t, overGRPC, client.Overloaded)
	refusal := status.Convert(overGRPC)
	assert.Equal(t, codes.ResourceExhausted, refusal.Code())
	assert.Contains(t, refusal.Message(), limit)
	require.Len(t, refusal.Details(), 2)
	assert.Equal(t, hint, refusal.Details()[1].(*errdetails.RetryInfo).GetRetryDelay().AsDuration())
}

// crowd makes one call more than fit, all at once, and returns the first error. finish waits for all the rest to succeed.
func crowd(t *testing.T, fit int, call func(i int) error) (finish func(), refusal error) {
	results := make(chan error, fit+1)
	for i := range fit + 1 {
		go func() { results <- call(i) }()
	}
	return func() {
		for range fit {
			require.NoError(t, <-results)
		}
	}, <-results
}

// untilRefused repeats a call from many goroutines, and returns how often it worked.
func untilRefused(call func(i int) error) (accepted int, refusal error) {
	var tried, worked atomic.Int64
	var callers errgroup.Group
	for range 128 {
		callers.Go(func() error {
			for {
				if err := call(int(tried.Add(1))); err != nil {
					return err
				}
				worked.Add(1)
			}
		})
	}
	refusal = callers.Wait()
	return int(worked.Load()), refusal
}

func TestAFloodOfWritesShutsOutNeitherDecisionsNorAnotherTenant(t *testing.T) {
	for name, c := range map[string]struct {
		text  string
		fit   int
		limit string
	}{
		"calls": {"go", limits.Calls, fmt.Sprint(limits.Calls, " writes in progress")},
		"bytes": {strings.Repeat("x", limits.Text-100), limits.CallBytes / limits.Text, fmt.Sprint(limits.CallBytes, " bytes of writes")},
	} {
		t.Run(name, func(t *testing.T) {
			r, other := startAlone(t)
			root := t.TempDir()
			// Each turn waits for the agent's start, which fails once the file is there.
			r.Apply(fmt.Sprintf(`{"name": "slow", "workspace": {"root": %q}, "sandbox": {"isolation": "none"},
				"hooks": {"beforeStart": [{"run": ["sh", "-c", "until [ -e stop ]; do sleep 0.1; done; exit 1"]}]},
				"harness": {"kind": "native", "model": {"provider": "scripted", "script": [{"text": "done"}]}}}`, root))
			id, ctx := r.Ask("May I?"), r.Context()
			finish, refusal := crowd(t, c.fit, func(i int) error {
				_, err := r.Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{Agent: "slow", Session: strconv.Itoa(i), Text: c.text})
				if err != nil && strings.Contains(err.Error(), "beforeStart") {
					return nil
				}
				return err
			})
			assertOverloaded(t, c.limit, time.Second, refusal, r.Post("/v1/agents/slow/sessions/s/turns", `{"text": "`+c.text+`"}`))

			assert.Equal(t, id, r.Get("/v1/pending").OK().String("items.0.id"))
			r.Approve(id)
			r.Post("/v1/asks/"+id+"/claim", "").OK()
			other.Approve(other.Ask("And I?"))

			require.NoError(t, os.WriteFile(filepath.Join(root, "stop"), nil, 0o600))
			finish()
			r.Ask("Again?")
		})
	}
}

func TestWaitsAndStreamsPastTheirLimitsAreRefused(t *testing.T) {
	if underRaceDetector() {
		t.Skip("the detector's cost grows with the square of the goroutines; this runs with REINS_E2E=cluster instead")
	}
	r, other := startOne(t)
	id, ctx := r.Ask("May I?"), r.Context()
	finish, refusal := crowd(t, limits.Waits, func(int) error {
		_, err := r.Inbox.GetPending(ctx, &supervisev1.GetPendingRequest{Id: id, Wait: durationpb.New(patience)})
		return err
	})
	assertOverloaded(t, fmt.Sprint(limits.Waits, " calls that wait"), time.Second, refusal, r.Get("/v1/pending/"+id+"?wait=1m"))
	other.Get("/v1/pending/" + other.Ask("And I?") + "?wait=1ms").OK()
	r.Approve(id)
	finish()

	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	opened, refusal := untilRefused(func(int) error {
		stream, err := r.Inbox.WatchInbox(ctx, &supervisev1.WatchInboxRequest{})
		if err != nil {
			return err
		}
		if header, _ := stream.Header(); len(header.Get("reins-cursor")) == 0 {
			_, err = stream.Recv()
		}
		return err
	})
	assert.Equal(t, limits.Streams, opened)
	assertOverloaded(t, fmt.Sprint(limits.Streams, " open streams"), time.Second, refusal, r.Get("/v1/events"))
	other.Feed("/v1/events")
	hangUp()
	_, err := r.WatchInbox(r.Context(), &supervisev1.WatchInboxRequest{})
	require.NoError(t, err)
}

func TestSlowUploadsPastTheirLimitAreRefused(t *testing.T) {
	r, other := startAlone(t)
	refusals := make(chan struct{}, 1)
	var uploads sync.WaitGroup
	defer uploads.Wait()
	for range limits.CallBytes/limits.Request + 1 {
		body, sender := io.Pipe()
		defer sender.Close()
		request, err := http.NewRequestWithContext(r.Context(), http.MethodPost, "http://"+r.httpAddr+"/v1/asks", body)
		require.NoError(t, err)
		request.ContentLength, request.Header = limits.Request, http.Header{"Authorization": {"Bearer " + r.Token}, "Expect": {"100-continue"}}
		uploads.Go(func() {
			if response, err := r.web.Do(request); err == nil {
				defer response.Body.Close()
				if response.StatusCode == http.StatusTooManyRequests {
					refusals <- struct{}{}
				}
			}
		})
	}
	select {
	case <-refusals:
	case <-r.Context().Done():
		t.Fatal("no upload was refused")
	}
	large := `{"agent": "a", "prompt": "` + strings.Repeat("p", limits.Prompt) + `"}`
	assert.Contains(t, r.Post("/v1/asks", large).Fails(fault.Overloaded), fmt.Sprint(limits.CallBytes, " bytes of bodies"))
	other.Post("/v1/asks", large).OK()
	r.Post("/v1/pending/"+r.Ask("Small?")+"/decision", `{"kind": "approve", "input": `+large+`}`).OK()
}

// In a cluster the agent's files tie its turns to one replica, of whose load the other must learn.
func TestTurnsPastTheirLimitsAreRefused(t *testing.T) {
	t.Parallel()
	r := startCapped(t, "REINS_MAX_HARNESSES=1")
	// The program never answers, so one turn runs and the others wait for its place.
	r.Apply(fmt.Sprintf(`{"name": "mute", "workspace": {"root": %q}, "sandbox": {"isolation": "none"},
		"harness": {"kind": "acp", "command": ["sleep", "600"], "alwaysAsks": true}}`, t.TempDir()))
	first, id, ctx := r.Submit("mute", "s", "go"), r.Ask("May I?"), t.Context()
	submit := func(session string) error {
		_, err := r.Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{Agent: "mute", Session: session, Text: "go"})
		return err
	}
	const turns = "/v1/agents/mute/sessions/s/turns"

	steered, refusal := untilRefused(func(int) error {
		_, err := r.Runtime.SteerTurn(ctx, &runtimev1.SteerTurnRequest{Agent: "mute", Session: "s", TurnId: first.ID, Text: "and"})
		return err
	})
	assert.Equal(t, limits.Steers, steered)
	assertOverloaded(t, fmt.Sprint(limits.Steers, " messages"), 30*time.Second, refusal, r.Post(turns+"/"+first.ID+"/steer", `{"text": "and"}`))

	r.Submit("mute", "held", "go")
	held, refusal := untilRefused(func(int) error { return submit("held") })
	assert.Equal(t, limits.HeldTurns, held)
	assertOverloaded(t, fmt.Sprint(limits.HeldTurns, " turns"), 30*time.Second, refusal, r.Post("/v1/agents/mute/sessions/held/turns", `{"text": "go"}`))
	assert.Contains(t, r.CLI("turn", "submit", "mute", "held", "go").Stderr, "a pause of 30s")

	running, refusal := untilRefused(func(i int) error { return submit(strconv.Itoa(i)) })
	assert.GreaterOrEqual(t, running+2, limits.RunningTurns)
	for _, node := range r.Playing(server.Runtime) {
		via := r.Via(node)
		more, err := untilRefused(func(i int) error {
			_, err := via.Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{Agent: "mute", Session: fmt.Sprint(node.Name, i), Text: "go"})
			return err
		})
		running, refusal = running+more, err
	}
	assert.Less(t, running, 2*limits.RunningTurns)
	assertOverloaded(t, fmt.Sprint(limits.RunningTurns, " running turns"), time.Second, refusal, r.Post("/v1/agents/mute/sessions/new/turns", `{"text": "go"}`))
	r.Post(turns, `{"text": "go", "turnId": `+quote(first.ID)+`}`).OK()
	r.Approve(id)
}

func TestCallsPastTheRateAreRefusedAndTheCommandLineWaits(t *testing.T) {
	r, other := startAlone(t, "REINS_MAX_RATE=4")
	id, large, ctx := r.Ask("May I?"), r.Ask("What shall I write?"), r.Context()
	var overGRPC error
	for overGRPC == nil {
		_, overGRPC = r.Runtime.ApplyAgent(ctx, &runtimev1.ApplyAgentRequest{Agent: "a"})
		if errors.Is(overGRPC, client.Invalid) {
			overGRPC = nil
		}
	}
	overREST := r.Post("/v1/asks", "{}")
	for overREST.Status == http.StatusBadRequest {
		overREST = r.Post("/v1/asks", "{}")
	}
	assertOverloaded(t, "4 writes a second", time.Second, overGRPC, overREST)
	r.Approve(id)
	other.Ask("And I?")

	// The commands come when the reads of this second are spent.
	var commands errgroup.Group
	_, _ = untilRefused(func(int) error {
		_, err := r.Runtime.ListAgents(ctx, &runtimev1.ListAgentsRequest{})
		return err
	})
	r.Post("/v1/pending/"+large+"/decision", `{"kind": "approve", "input": `+quote(strings.Repeat("e", limits.Prompt))+`}`).OK()
	for range 3 {
		commands.Go(r.Command("agent", "list").Run)
	}
	require.NoError(t, commands.Wait())
}
