package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

const (
	completed = runtimev1.TurnStatus_TURN_STATUS_COMPLETED
	cancelled = runtimev1.TurnStatus_TURN_STATUS_CANCELLED
	failed    = runtimev1.TurnStatus_TURN_STATUS_FAILED
)

// scripted saves a native agent whose script, in YAML, is followed by "done". It returns the workspace.
func (c *caller) scripted(agent, script string, more ...string) string {
	root, err := c.of.Yard.Mkdir("workspace")
	require.NoError(c.of.t, err)
	c.scriptedIn(root, agent, script, more...)
	return root
}

func (c *caller) scriptedIn(root, agent, script string, more ...string) {
	c.Apply(fmt.Sprintf("name: %s\nworkspace: {root: %s}\nharness: {kind: native, model: {provider: scripted, script: [%s, {text: done}]}}\n%s",
		agent, quote(root), script, strings.Join(more, "\n")))
}

// logs is a call that leaves a line in the file "ran" each time that it runs.
func logs(line string) string {
	return fmt.Sprintf(`{tool: shell, input: {command: "echo %s >> ran; echo %[1]s"}}`, line)
}

func linesRun(t *testing.T, workspace string) []string {
	text, err := os.ReadFile(filepath.Join(workspace, "ran"))
	if !os.IsNotExist(err) {
		require.NoError(t, err)
	}
	return strings.Fields(string(text))
}

func (t turn) path() string {
	return "/v1/agents/" + t.Agent + "/sessions/" + url.PathEscape(t.Session) + "/turns/" + t.ID
}

func (t turn) steps() []document { return t.by.Get(t.path() + "/trace").OK().Items("steps") }

func (t turn) allPending() []string {
	t.Parked()
	return t.wait().PendingIds
}

func (c *caller) decide(id, decision string) reply {
	return c.Post("/v1/pending/"+id+"/decision", decision)
}

func (c *caller) pendingIDs() (ids []string) {
	for _, item := range c.Get("/v1/pending?limit=500").OK().Items("items") {
		ids = append(ids, item.String("id"))
	}
	return ids
}

func (c *caller) audited(query string) []document {
	return c.Get("/v1/audit/entries?limit=500&" + query).OK().Items("items")
}

// processesIn names, by id, the processes that work in or below a folder. Only this test's servers can have started them.
func processesIn(folder string) map[int]string {
	found := map[int]string{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if cwd, _ := os.Readlink(filepath.Join("/proc", entry.Name(), "cwd")); err == nil && strings.HasPrefix(cwd+"/", folder+"/") {
			name, _ := os.ReadFile(filepath.Join("/proc", entry.Name(), "comm"))
			found[pid] = strings.TrimSpace(string(name))
		}
	}
	return found
}
