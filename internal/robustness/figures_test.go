//go:build linux

package robustness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/promise"
)

// The columns of the table in docs/operating/reliability.md.
const (
	faults = iota
	kills
	calls
	unknown
	actions
	votes
	expired
	toolsRun
	cutOff
	pryings
	columns

	heading = "| Scenario | Faults | Kills | Calls | Outcome unknown | Actions | Votes | Expired | Tools run | Cut off | Pried |"
)

type figures [columns]int

func (tr *trial) tally(history *promise.History) figures {
	f := figures{faults: tr.faults, kills: tr.kills}
	for _, tenant := range history.Tenants {
		f[calls] += len(tenant.Calls)
		for _, call := range tenant.Calls {
			if call.Unknown() {
				f[unknown]++
			}
		}
		f[actions] += len(tenant.Inbox)
		for _, action := range tenant.Inbox {
			f[votes] += len(action.GetVotes())
			if action.GetResolution().GetReason() == supervisev1.Reason_REASON_EXPIRED {
				f[expired]++
			}
		}
		for input, times := range tenant.Ran {
			if f[toolsRun] += times; strings.Contains(input, prying) {
				f[pryings] += times
			}
		}
		for _, entry := range tenant.Audit {
			// A cancel cuts a tool off too, and says so in other words.
			if strings.Contains(entry.GetExecutionFinished().GetResult().GetValueJson(), "Reins was interrupted") {
				f[cutOff]++
			}
		}
	}
	return f
}

// table gathers the scenarios' figures, and prints them as Markdown.
type table struct {
	mu   sync.Mutex
	rows map[string]figures
}

func (t *table) add(scenario string, f figures) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.rows[scenario] = f
}

func (t *table) String() string {
	lines := []string{heading, strings.Repeat("|---", columns+1) + "|"}
	row := func(name string, f figures) {
		line := "| " + name + " |"
		for _, figure := range f {
			line += fmt.Sprintf(" %d |", figure)
		}
		lines = append(lines, line)
	}
	var total figures
	for _, name := range slices.Sorted(maps.Keys(t.rows)) {
		row("`"+name+"`", t.rows[name])
		for i, figure := range t.rows[name] {
			total[i] += figure
		}
	}
	row("Total", total)
	return strings.Join(lines, "\n")
}
