package engine

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/reins-dev/reins/internal/rmtree"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/site"
)

// conversationName is filled with a session's first position and its generation.
const conversationName = "s%d-%d"

func harnessFolder(s site.Site) string { return filepath.Join(s.Folder(), "harness") }

// forgetConversations deletes the history that a child harness kept of a session before its last reset.
func (e *Engine) forgetConversations(key journal.Key) {
	err := e.retry(e.working, func() error {
		state, err := e.Journal.Session(e.working, key)
		if err != nil || state.Generation == 0 {
			return err
		}
		agent, err := e.Journal.Agent(e.working, journal.Key{Tenant: key.Tenant, Agent: key.Agent})
		if err != nil || agent.GetInstance() == "" {
			return err
		}
		folder := child.Conversations(harnessFolder(e.site(key.Tenant, agent.Instance, nil)))
		kept, _ := os.ReadDir(folder) // Only one replica has it, and only for a child harness.
		for _, entry := range kept {
			var first int64
			var generation uint32
			if _, err := fmt.Sscanf(entry.Name(), conversationName, &first, &generation); err == nil && first == state.First && generation < state.Generation {
				if err := rmtree.Remove(filepath.Join(folder, entry.Name())); err != nil {
					return err
				}
			}
		}
		return nil
	})
	if err != nil && e.working.Err() == nil {
		e.Log.Warn("the history from before a session's reset was not deleted", "agent", key.Agent, "session", key.Session, "error", err)
	}
}
