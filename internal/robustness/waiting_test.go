//go:build linux

package robustness

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/server"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

// measureWaiting parks many turns, which are no part of the history, and finds what they hold.
func (tr *trial) measureWaiting() *promise.Waiting {
	const parked = 60
	before := tr.goroutines()
	aside := &tenant{name: "aside", workspace: tr.tenants[0].workspace, secrets: tr.tenants[0].secrets}
	s := story{tr.caller(aside, 0), "patient"}
	s.apply(true, "", s.newReply())
	for n := range parked {
		turn := s.submit(fmt.Sprint("session-", n), "turn")
		tr.await("a turn to park", func() bool { return len(s.await(turn).GetPendingIds()) > 0 })
	}
	// What served the calls takes a moment to end.
	for deadline := time.Now().Add(patience / 3); ; tr.pause(100 * time.Millisecond) {
		held := &promise.Waiting{Parked: parked, Goroutines: tr.goroutines() - before, Processes: tr.childrenOf(tr.Playing(server.Runtime)...)}
		if tr.Postgres != nil { // One process on SQLite has no leases.
			held.Owners = len(tr.query(`SELECT owner FROM reins_runtime.sessions WHERE owner <> ''`))
		}
		if promise.CheapToWait(&promise.History{Waiting: held}) == nil || time.Now().After(deadline) {
			return held
		}
	}
}

var goroutinesMetric = regexp.MustCompile(`(?m)^go_goroutines (\d+)$`)

func (tr *trial) goroutines() (total int) {
	for _, addr := range tr.metrics {
		response, err := http.Get("http://" + addr + "/metrics")
		require.NoError(tr.t, err)
		page, err := io.ReadAll(response.Body)
		require.NoError(tr.t, err)
		require.NoError(tr.t, response.Body.Close())
		match := goroutinesMetric.FindSubmatch(page)
		require.NotNil(tr.t, match)
		count, _ := strconv.Atoi(string(match[1]))
		total += count
	}
	return total
}

func (tr *trial) childrenOf(nodes ...*deployment.Node) (total int) {
	for _, node := range nodes {
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", node.PID()))
		require.NotEmpty(tr.t, lists)
		for _, list := range lists {
			pids, _ := os.ReadFile(list) // A thread may have ended.
			total += len(strings.Fields(string(pids)))
		}
	}
	return total
}
