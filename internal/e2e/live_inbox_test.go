package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
)

// window is a command in a tmux of its own, which shows what a person would see.
type window struct {
	t    *testing.T
	tmux func(args ...string) string
}

func inTmux(t *testing.T, command *exec.Cmd) window {
	t.Helper()
	program := testenv.Program(t, "tmux", "install tmux, or run .ci/run install")
	// A test's own temporary folder can be too long a path for a socket.
	folder, err := os.MkdirTemp("", "tmux")
	require.NoError(t, err)
	own := func(args ...string) *exec.Cmd {
		tmux := exec.Command(program, append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(folder, "socket")}, args...)...)
		tmux.Env, tmux.Dir = command.Env, command.Dir
		return tmux
	}
	t.Cleanup(func() {
		_ = own("kill-server").Run()
		_ = os.RemoveAll(folder)
	})
	w := window{t, func(args ...string) string {
		output, err := own(args...).CombinedOutput()
		assert.NoError(t, err, "%s", output)
		return string(output)
	}}
	w.tmux(append([]string{"new-session", "-d", "-x", "100", "-y", "30", "sh", "-c", `"$@"; echo "exit $?"; read line`, "sh"}, command.Args...)...)
	return w
}

func (w window) Press(keys ...string) { w.tmux(append([]string{"send-keys"}, keys...)...) }

// Shows waits until the screen matches every pattern.
func (w window) Shows(patterns ...string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		screen := w.tmux("capture-pane", "-p")
		for _, pattern := range patterns {
			assert.Regexp(t, pattern, screen)
		}
	}, patience/2, 50*time.Millisecond)
}

func TestLiveInboxInATerminal(t *testing.T) {
	t.Parallel()
	r := start(t)
	ask := func(body string) string { return r.Post("/v1/asks", `{"agent":"bot",`+body+`}`).OK().String("id") }
	run := func(command, more string) string {
		return ask(`"prompt":"Run a shell command","action":{"tool":"shell","input":{"command":` + quote(command) + `}}` + more)
	}
	ended := func(id, field string) string {
		return r.Get("/v1/pending/" + id + "?wait=30s").OK().JSON("resolution." + field)
	}
	w := inTmux(t, withEnv(r.NewToken("ann", "decide").Command("inbox"), `EDITOR=sed -i s/prod/staging/`))
	w.Shows("Nothing is pending")

	hostile := run("ls\x1b[2J\x1b]2;owned\a\rrm\u202e", "")
	w.Shows("1 pending", `ls⟨ESC⟩\[2J⟨ESC⟩\]2;owned⟨U\+0007⟩⟨CR⟩rm⟨U\+202E⟩`)
	w.Press("y")
	w.Shows("Nothing was decided")
	w.Press("j")
	w.Shows("y approve", `│ ls⟨ESC⟩`)
	assert.NotContains(t, w.tmux("display-message", "-p", "#{pane_title}"), "owned")

	deploy := run("deploy prod", "")
	w.Shows("2 pending")
	r.NewToken("bob", "decide").Approve(hostile)
	w.Shows("Request: approved by bob")
	w.Press("y")
	w.Shows("Too late: " + hostile + " was approved by bob")

	w.Press("Tab")
	w.Shows("e edit", "│ deploy prod")
	w.Press("t")
	w.Shows("Step 1: shell")
	w.Press("t", "e")
	assert.Equal(t, `{"command":"deploy staging"}`, ended(deploy, "input"))
	w.Shows("✓ " + deploy + " approved by ann")

	r.Kill()
	w.Shows("reconnecting")
	r.Restart()
	question := ask(`"prompt":"How many?","schema":{"type":"integer"}`)
	w.Shows("live", "1 pending")
	w.Press("Tab")
	w.Shows("a answer")
	w.Press("a", "many", "Enter")
	w.Shows("integer(.|\n)*Answer: many")
	w.Press("C-u", "9007199254740993", "Enter")
	assert.Equal(t, "9007199254740993", ended(question, "input"))

	long := run(strings.Repeat("true\n", 60)+"rm -rf /srv", `,"quorum":2,"expiresAfter":"90m"`)
	w.Shows("0/2 votes, 1h left")
	w.Press("Tab")
	w.Shows("y approve", `↓ \d+ lines more`)
	w.Press("y")
	w.Shows(`Not shown yet: \d+ lines`)
	w.Press("Space", "Space", "Space")
	w.Shows("rm -rf /srv")
	w.Press("y")
	w.Shows("1/2 votes", "still waits")
	w.Press("n", "yes, but not today", "Enter")
	assert.Equal(t, `"yes, but not today"`, ended(long, "note"))

	again := run("make test", "")
	w.Shows("make test")
	w.Press("Tab")
	w.Shows("s for session")
	w.Press("s")
	assert.Equal(t, "true", ended(again, "forSession"))
	w.Press("q")
	w.Shows("exit 0")
}
