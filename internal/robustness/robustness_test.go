//go:build linux

package robustness

import (
	"cmp"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/server"
)

var crashes = regexp.MustCompile(`(?s)(DATA RACE|panic: |fatal error: ).{0,1000}`)

// scenario is a list of faults, inflicted in order, some rounds over.
type scenario struct {
	name string
	setup
	rounds int
	faults []fault
	// gentle says that no running tool may be cut off.
	gentle bool
	// always runs it without REINS_E2E=cluster too.
	always bool
}

func scenarios() []scenario {
	cluster := setup{replicas: 2}
	return []scenario{
		{name: "embedded/kill", rounds: 2, always: true, faults: []fault{killEverything, killEverything, inBursts(killEverything)}},
		{name: "embedded/restart", rounds: 4, always: true, gentle: true, faults: []fault{rollingRestart}},
		{name: "embedded/commits", quiet: true, rounds: 1, faults: []fault{killAtEachCommit}},
		{name: "embedded/power", mounted: true, rounds: 3, always: true, faults: []fault{losePower}},
		{name: "embedded/full-disk", mounted: true, fills: true, rounds: 1, faults: []fault{fillDisk(stayUp), fillDiskAndKill}},
		{name: "embedded/failing-writes", fills: true, rounds: 2, always: true, faults: []fault{failWrites}},
		{name: "embedded/connections", relayed: true, rounds: 2, gentle: true, faults: cuts(server.Gateway)},
		{name: "cluster/commits", replicas: 2, quiet: true, rounds: 1, faults: []fault{killAtEachCommit}},
		{name: "cluster/power", replicas: 2, mounted: true, rounds: 2, faults: []fault{losePower}},
		{name: "cluster/full-disk", replicas: 2, mounted: true, fills: true, rounds: 1, faults: []fault{fillDisk(stayUp)}},
		{name: "cluster/connections", replicas: 2, relayed: true, rounds: 1, gentle: true,
			faults: cuts(server.Gateway, server.Supervise, server.Audit, server.Runtime, redisLink, postgresLink)},
		{name: "cluster/lost-commits", replicas: 2, relayed: true, rounds: 4, gentle: true, faults: []fault{loseAnswersToCommit}},
		{name: "cluster/kill-runtime", setup: cluster, rounds: 2, faults: []fault{kill(server.Runtime), inBursts(kill(server.Runtime)), killEverything}},
		{name: "cluster/kill-others", setup: cluster, rounds: 3, gentle: true,
			faults: []fault{kill(server.Supervise), kill(server.Audit), kill(server.Gateway), auditOutage}},
		{name: "cluster/lose-owner", setup: cluster, rounds: 1,
			faults: []fault{killOwner, freezeWhen(server.Runtime, runsTool), freezeWhen(server.Runtime, holdsLock)}},
		{name: "cluster/freeze-others", setup: cluster, rounds: 1, gentle: true,
			faults: []fault{freezeWhen(server.Supervise, holdsLock), freezeWhen(server.Audit, holdsLock), freezeWhen(server.Gateway, anyTime)}},
		{name: "cluster/redis", setup: cluster, rounds: 1, gentle: true, faults: []fault{flushRedis, restartRedis, flushRedis, redisOutage}},
		{name: "cluster/postgres", setup: cluster, rounds: 2, faults: []fault{restartPostgres, crashPostgres}},
		{name: "cluster/rolling-restart", setup: cluster, rounds: 2, gentle: true, faults: []fault{rollingRestart}},
		{name: "cluster/mixed", setup: cluster, rounds: 1, always: true,
			faults: []fault{kill(server.Runtime), flushRedis, kill(server.Supervise), crashPostgres, kill(server.Audit), restartRedis, kill(server.Gateway), rollingRestart}},
	}
}

func setting(t *testing.T, name string, otherwise uint64) uint64 {
	value, err := strconv.ParseUint(cmp.Or(os.Getenv(name), strconv.FormatUint(otherwise, 10)), 10, 64)
	require.NoError(t, err, name)
	return value
}

func TestPromisesHoldUnderFaults(t *testing.T) {
	seed, soak := setting(t, "REINS_SEED", 1), setting(t, "REINS_SOAK", 0)
	limit := time.Duration(setting(t, "REINS_SECONDS", 0)) * time.Second
	totals := table{rows: map[string]figures{}}
	t.Cleanup(func() { t.Logf("seed %d:\n%v", seed, &totals) })
	for i, s := range scenarios() {
		t.Run(s.name, func(t *testing.T) {
			if !s.always && soak == 0 && os.Getenv("REINS_E2E") != "cluster" {
				t.Skip("runs with REINS_E2E=cluster, and under make soak")
			}
			t.Parallel()
			rounds := s.rounds * int(max(soak, 1))
			if s.quiet { // One round is scores of kills, and the next differs little.
				rounds = (rounds + 9) / 10
			}
			tr := newTrial(t, s.setup, seed, uint64(i))
			history := tr.run(func(random *rand.Rand) {
				began := time.Now()
				for round := 0; round < rounds && (limit == 0 || time.Since(began) < limit); round++ {
					for _, inflict := range s.faults {
						tr.keepCheckpoint()
						tr.pause(time.Duration(random.IntN(200)) * time.Millisecond)
						inflict(tr, random)
						tr.faults++
						tr.awaitProgress()
					}
				}
			})
			assert.NoError(t, promise.Check(history))
			counted := tr.tally(history)
			totals.add(s.name, counted)
			assert.NotZero(t, counted[toolsRun])
			if !s.quiet {
				assert.NotZero(t, counted[pryings], "no tool tried the sandbox")
			}
			if s.gentle {
				assert.Zero(t, counted[cutOff], "tools were cut off")
			}
		})
	}
}
