package robustness

import (
	"cmp"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

var crashes = regexp.MustCompile(`(?s)(DATA RACE|panic: |fatal error: ).{0,1000}`)

// scenario is a list of faults, inflicted in order, some rounds over.
type scenario struct {
	name     string
	replicas int
	rounds   int
	faults   []fault
	// gentle says that no running tool may be cut off.
	gentle bool
	// always runs a cluster's scenario without REINS_E2E=cluster too.
	always bool
}

func scenarios() []scenario {
	return []scenario{
		{name: "embedded/kill", rounds: 8, faults: []fault{killEverything}},
		{name: "embedded/restart", rounds: 4, faults: []fault{rollingRestart}, gentle: true},
		{name: "cluster/kill-runtime", replicas: 2, rounds: 4, faults: []fault{kill(server.Runtime), kill(server.Runtime), killEverything}},
		{name: "cluster/kill-others", replicas: 2, rounds: 3, gentle: true,
			faults: []fault{kill(server.Supervise), kill(server.Audit), kill(server.Gateway), auditOutage}},
		{name: "cluster/lose-owner", replicas: 2, rounds: 1,
			faults: []fault{killOwner, freezeWhen(server.Runtime, runsTool), freezeWhen(server.Runtime, holdsLock)}},
		{name: "cluster/freeze-others", replicas: 2, rounds: 1, gentle: true,
			faults: []fault{freezeWhen(server.Supervise, holdsLock), freezeWhen(server.Audit, holdsLock), freezeWhen(server.Gateway, anyTime)}},
		{name: "cluster/redis", replicas: 2, rounds: 1, gentle: true, faults: []fault{flushRedis, restartRedis, flushRedis, redisOutage}},
		{name: "cluster/postgres", replicas: 2, rounds: 2, faults: []fault{restartPostgres, crashPostgres}},
		{name: "cluster/rolling-restart", replicas: 2, rounds: 2, gentle: true, faults: []fault{rollingRestart}},
		{name: "cluster/mixed", replicas: 2, rounds: 1, always: true,
			faults: []fault{kill(server.Runtime), flushRedis, kill(server.Supervise), crashPostgres, kill(server.Audit), restartRedis, kill(server.Gateway), rollingRestart}},
	}
}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), strconv.FormatUint(otherwise, 10)), 10, 64)
	require.NoError(t, err, name)
	return value
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the tools run confined, and processes are counted in /proc")
	}
	seed, soak := setting(t, "REINS_SEED", 1), setting(t, "REINS_SOAK", 0)
	for i, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			if s.replicas > 0 && !s.always && soak == 0 && os.Getenv("REINS_E2E") != "cluster" {
				t.Skip("runs with REINS_E2E=cluster, and under make soak")
			}
			t.Parallel()
			rounds := s.rounds * int(max(soak, 1))
			tr := newTrial(t, deployment.Options{Replicas: s.replicas}, seed, uint64(i))
			history := tr.run(func(random *rand.Rand) {
				for range rounds {
					for _, inflict := range s.faults {
						tr.pause(time.Duration(random.IntN(200)) * time.Millisecond)
						inflict(tr, random)
						tr.awaitProgress()
					}
				}
			})
			assert.NoError(t, promise.Check(history))
			counted := tally(history)
			t.Logf("seed %d, %d faults: %+v", seed, rounds*len(s.faults), counted)
			assert.NotZero(t, counted.ran)
			if s.gentle {
				assert.Zero(t, counted.cutOff, "tools were cut off")
			}
		})
	}
}

type figures struct{ calls, unknown, actions, ran, cutOff int }

func tally(history *promise.History) (f figures) {
	for _, tenant := range history.Tenants {
		f.calls += len(tenant.Calls)
		f.actions += len(tenant.Inbox)
		for _, call := range tenant.Calls {
			if call.Unknown() {
				f.unknown++
			}
		}
		for _, times := range tenant.Ran {
			f.ran += times
		}
		for _, entry := range tenant.Audit {
			// A cancel cuts a tool off too, and says so in other words.
			if strings.Contains(entry.GetExecutionFinished().GetResult().GetValueJson(), "Reins was interrupted") {
				f.cutOff++
			}
		}
	}
	return f
}
