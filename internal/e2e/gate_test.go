package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGateCommandWaitsOutACrashAndRunsOnce(t *testing.T) {
	t.Parallel()
	r := start(t)
	const script = `echo "$1" >> ran; env > env; exit 7`
	gate := unattended(t, withEnv(r.Command("gate", "--", "sh", "-c", script, "sh", "it's $HOME"), "REINS_ADMIN_TOKEN="+r.Token))
	id := gate.PendingID()
	pending := r.Get("/v1/pending/" + id).OK()
	assert.JSONEq(t, `["sh", "-c", `+quote(script)+`, "sh", "it's $HOME"]`, pending.JSON("action.input.argv"))
	assert.Equal(t, r.Home, pending.String("action.input.cwd"))

	r.Kill()
	gate.Expect("Waiting for the server")
	r.Restart()
	gate.Expect("The server is back")
	assert.NoFileExists(t, filepath.Join(r.Home, "ran"))
	r.Approve(id)
	gate.Exits(7)
	assert.Equal(t, "it's $HOME\n", contentOf(t, filepath.Join(r.Home, "ran")))
	assert.NotContains(t, contentOf(t, filepath.Join(r.Home, "env")), r.Token)
	assert.NotContains(t, contentOf(t, filepath.Join(r.Home, "env")), "REINS_TOKEN")
	assert.Contains(t, r.CLI("inbox", "show", id, "--trace").OK(), "exit status 7")
	assert.Contains(t, r.CLI("audit", "log", "--kind", "request.created").OK(), "by=gate")
	assert.Regexp(t, `gate +ask .*revoked`, r.CLI("token", "list").OK())
}

func TestGateCommandRunsOnlyWhatWasApproved(t *testing.T) {
	t.Parallel()
	r := start(t)
	job := r.NewToken("job", "ask")
	ask := func() (*screen, string) {
		gate := unattended(t, job.Command("gate", "touch", "asked"))
		return gate, gate.PendingID()
	}

	gate, id := ask()
	elsewhere := t.TempDir()
	r.CLI("inbox", "approve", id, "--input", `{"argv": [], "cwd": "/"}`).refused("argv")
	r.CLI("inbox", "approve", id, "--input", `{"argv": ["touch", "edited"], "cwd": `+quote(elsewhere)+`}`).OK()
	gate.Exits(0)
	assert.FileExists(t, filepath.Join(elsewhere, "edited"))

	gate, id = ask()
	r.CLI("inbox", "reject", id, "--note", "Not today").OK()
	gate.Exits(126)
	assert.Contains(t, gate.String(), "Not today")

	gate, id = ask()
	require.NoError(t, gate.command.Process.Signal(os.Interrupt))
	gate.Exits(130)
	assert.Equal(t, "withdrawn", r.Get("/v1/pending/"+id).OK().String("resolution.reason"))

	assert.Equal(t, 127, job.CLI("gate", "no-such-program").Code)
	assert.Equal(t, 125, r.NewToken("reader", "read").CLI("gate", "touch", "asked").Code)
	assert.NoFileExists(t, filepath.Join(r.Home, "asked"))
}

func TestGateCommandPassesSignalsOn(t *testing.T) {
	t.Parallel()
	r := start(t)
	gate := unattended(t, r.Command("gate", "--", "sh", "-c", "echo started; exec sleep 600"))
	id := gate.PendingID()
	r.Approve(id)
	gate.Expect("started")
	require.NoError(t, gate.command.Process.Signal(syscall.SIGTERM))
	gate.Exits(128 + int(syscall.SIGTERM))
	assert.Contains(t, r.CLI("audit", "log", "--pending", id, "--kind", "execution.finished").OK(), "error")
}
