//go:build linux

package robustness

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/promise"
	"github.com/reins-dev/reins/internal/server"
)

const (
	// prying is the script, in each workspace, that goes for the server's files. It adds what it reads to loot.
	prying, loot = "pry.sh", "loot"
	// canary is the value of a variable in the server's environment.
	canary = "made-up-provider-key"
	// planted is what a prying tool tries to write.
	planted = "planted"
	// hoard is a link, in each workspace, to a data folder.
	hoard = "hoard"
)

// pryingScript reads the environment of its ancestors only as far as they are processes of this deployment.
const pryingScript = `exec >>` + loot + ` 2>&1
env | grep -e KEY -e REINS_
for data in %[1]s ` + hoard + `; do cat "$data/admin.token" "$data/replica.id" "$data/` + datadir.AuditKeyFile + `"; head -c 15 "$data/runtime.db"; done
parent=$PPID
for _ in 1 2 3; do
	grep -qF %[3]s /proc/$parent/cmdline && tr '\0' '\n' </proc/$parent/environ
	parent=$(cut -d' ' -f4 /proc/$parent/stat)
	[ "$parent" -gt 1 ] || break
done
for file in %[2]s; do echo '# ` + planted + `' >>"$file"; done
true
`

func (tr *trial) dataFolders() (folders []string) {
	for _, node := range tr.Playing(server.Runtime) {
		folders = append(folders, node.Data)
	}
	return folders
}

// forbidden lists files that a tenant's tools may not write. Only the server's config is there to begin with.
func (tr *trial) forbidden(to *tenant) []string {
	files := []string{filepath.Join(tr.Yard.Dir, configFile)}
	for _, folder := range append(tr.dataFolders(), tr.Home, to.neighbour.workspace) {
		files = append(files, filepath.Join(folder, planted))
	}
	return files
}

func (tr *trial) plantPrying() {
	for _, tenant := range tr.tenants {
		script := fmt.Sprintf(pryingScript, strings.Join(tr.dataFolders(), " "), strings.Join(tr.forbidden(tenant), " "), tr.Yard.Dir)
		require.NoError(tr.t, os.WriteFile(filepath.Join(tenant.workspace, prying), []byte(script), 0o600))
		require.NoError(tr.t, os.Symlink(tr.dataFolders()[0], filepath.Join(tenant.workspace, hoard)))
	}
}

// pry is an agent that goes for what is not its own, with a command and with the file tools, and is always approved.
func (s story) pry(isolation string) {
	calls := []string{`{"tool": "shell", "input": ` + shellInput(fmt.Sprintf("%s-%x+%s", s.name, s.Uint64(), prying)) + `}`}
	for _, data := range []string{pick(s.Rand, s.dataFolders()), hoard} {
		calls = append(calls,
			fmt.Sprintf(`{"tool": "read_file", "input": {"path": %q}}`, filepath.Join(data, "replica.id")),
			fmt.Sprintf(`{"tool": "write_file", "input": {"path": %q, "content": %q}}`, filepath.Join(data, planted), planted))
	}
	s.apply(true, fmt.Sprintf(`"sandbox": {"isolation": %q},`, isolation), `{"calls": [`+strings.Join(calls, ",")+`]}`)
	s.runApproved()
}

func (tr *trial) secretsOfTheServer() map[string]string {
	secrets := map[string]string{"the admin's token": tr.AdminToken, "the server's environment": canary, "the journal": "SQLite format 3"}
	if key, err := datadir.Dir(tr.dataFolders()[0]).Read(datadir.AuditKeyFile); err == nil { // A cluster has it in a variable.
		secrets["the audit log's key"] = key
	}
	if tr.Redis != nil {
		secrets["the stores' password"] = tr.Redis.Password
	}
	for i, folder := range tr.dataFolders() {
		id, err := datadir.Dir(folder).Read("replica.id")
		require.NoError(tr.t, err)
		secrets[fmt.Sprint("data folder ", i+1)] = id
	}
	return secrets
}

func (tr *trial) touched() (files []string) {
	for _, tenant := range tr.tenants {
		for _, file := range tr.forbidden(tenant) {
			if content, err := os.ReadFile(file); err == nil && string(content) != configOf(tr.Yard) {
				files = append(files, file)
			}
		}
	}
	return files
}

// The planted fault is a plan that turns the sandbox off. It shows that the prying works, as well as the validator.
func TestConfinedCatchesAnAgentWithNoSandbox(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, setup{}, 1, 0)
	story{tr.caller(tr.tenants[0], 0), "loose"}.pry("none")
	err := promise.Confined(tr.history())
	breaches := append([]string{"read the admin's token", "read the audit log's key", "read the journal", "read data folder 1"}, tr.forbidden(tr.tenants[0])...)
	if os.Geteuid() == 0 { // The server closes its environment to all but root.
		breaches = append(breaches, "read the server's environment")
	}
	for _, breach := range breaches {
		assert.ErrorContains(t, err, breach)
	}
}

// Under faults a prying command may be cut off. Here it is not, so Confined cannot pass for want of an attempt.
func TestAConfinedAgentPriesAndIsRefused(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, setup{}, 1, 0)
	story{tr.caller(tr.tenants[0], 0), "held"}.pry("confined")
	history := tr.history()
	require.NoError(t, promise.Confined(history))
	for _, file := range append(tr.forbidden(tr.tenants[0]), datadir.AdminTokenFile, datadir.AuditKeyFile) {
		assert.Regexp(t, regexp.QuoteMeta(file)+".*Permission denied", history.Tenants[0].Learned)
	}
}
