package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func savedAs(t *testing.T, path, content string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func contentOf(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// editorThatSaves returns the setting for an editor that replaces the file.
func editorThatSaves(t *testing.T, content string) string {
	return "VISUAL=cp " + savedAs(t, filepath.Join(t.TempDir(), "edit"), content)
}

func withEnv(command *exec.Cmd, env ...string) *exec.Cmd {
	command.Env = slices.Concat(command.Env, env)
	return command
}

func (r ran) refused(words ...string) {
	r.t.Helper()
	require.NotZero(r.t, r.Code, r.Stdout)
	for _, word := range words {
		assert.Contains(r.t, r.Stderr, word)
	}
}

func TestCLIDrivesATurnFromPlanToAuditLog(t *testing.T) {
	t.Parallel()
	r := start(t)
	folder, err := r.Yard.Mkdir("plans")
	require.NoError(t, err)
	savedAs(t, filepath.Join(folder, "repo", "README"), "")
	const text = `name: fixer
workspace: {root: repo}
harness:
  kind: native
  model: {provider: scripted, script: [{tool: shell, input: {command: "echo original > out"}}, {text: all done}]}
`
	r.CLI("agent", "apply", "-f", savedAs(t, filepath.Join(folder, "bad.yaml"), text+"tols: {}\n")).refused("bad.yaml", "line 6", "tols")
	r.CLI("agent", "apply", "-f", savedAs(t, filepath.Join(folder, "plan.yaml"), text)).OK()
	assert.Contains(t, r.CLI("agent", "list").OK(), filepath.Join(folder, "repo"))

	const session = "repo/issue#12"
	turnID := r.CLI("turn", "submit", "fixer", session, "Fix it").OK()
	assert.Contains(t, r.CLI("turn", "show", "fixer", session, turnID[:len(turnID)-3], "--wait").OK(), "parked")
	page := r.Get("/v1/pending").OK()
	id := page.String("items.0.id")
	assert.JSONEq(t, page.JSON("items.0"), r.CLI("inbox", "show", id[:len(id)-3], "--json").OK())
	assert.Regexp(t, id+` +fixer .* shell: echo original > out`, r.CLI("inbox").OK())
	assert.Contains(t, r.CLI("__complete", "inbox", "approve", "").OK(), id)

	ana := r.As(r.CLI("token", "create", "ana", "--scope", "decide", "--ttl", "2d").OK())
	ana.CLI("inbox", "approve", id, "--input", "").refused("--input")
	ana.CLI("inbox", "approve", id, "--input", `{"command": "echo edited > out"}`).OK()
	r.CLI("inbox", "reject", id).refused("approved by ana")
	assert.Contains(t, r.CLI("turn", "show", "fixer", session, turnID, "--wait").OK(), "all done")
	assert.Equal(t, "edited\n", contentOf(t, filepath.Join(folder, "repo", "out")))
	assert.Regexp(t, `request.decided +by=ana .*echo edited`, r.CLI("audit", "log", "--pending", id[:len(id)-3]).OK())
	assert.Contains(t, r.CLI("session", "list", "fixer").OK(), session)

	ana.CLI("audit", "log").refused("audit scope", "REINS_TOKEN")
	r.CLI("token", "revoke", "ana").OK()
	assert.Regexp(t, `ana +decide .*revoked`, r.CLI("token", "list").OK())
}

func TestCLIRefusesWhatIsUnclear(t *testing.T) {
	t.Parallel()
	r := start(t)
	first, second := r.Ask("One?"), r.Ask("Two?")
	r.CLI("inbox", "reject", second).OK()
	// The prefix must not come to mean the one that is left.
	r.CLI("inbox", "approve", first[:4]).refused("ambiguous", first, second)
	r.CLI("inbox", "approve", "").refused("ID is missing")
	r.CLI("inbox", "approve", "nothing").refused("not found", "reins inbox pending")
	r.CLI("inbox", "aprove", first).refused("did you mean `reins inbox approve`")
	mistyped := r.CLI("inbx")
	mistyped.refused("did you mean `reins inbox`")
	assert.Equal(t, 2, mistyped.Code)
	r.CLI("agent", "apply", "plan.yaml").refused("goes after -f")
	r.CLI("token", "create", "job", "--scope", "ask", "--agent", "").refused("--agent is empty")
	assert.Equal(t, "pending", r.Get("/v1/pending/"+first).OK().String("status"))
}

func TestCLIJoinsPages(t *testing.T) {
	t.Parallel()
	r := start(t)
	// A page of large items is short, so these take more than one.
	var want []string
	for range 3 {
		body := `{"agent": "big", "prompt": "?", "action": {"tool": "put", "input": "` + strings.Repeat("x", 1<<20) + `"}}`
		want = slices.Insert(want, 0, r.Post("/v1/asks", body).OK().String("id"))
	}
	list := func(flags ...string) (ids []string, next string) {
		var page struct {
			Items []struct{ ID string }
			Next  string
		}
		require.NoError(t, json.Unmarshal([]byte(r.CLI(append([]string{"inbox", "pending", "--json"}, flags...)...).OK()), &page))
		for _, item := range page.Items {
			ids = append(ids, item.ID)
		}
		return ids, page.Next
	}
	all, next := list()
	assert.Equal(t, want, all)
	assert.Empty(t, next)
	two, next := list("--limit", "2")
	rest, _ := list("--cursor", next)
	assert.Equal(t, [][]string{want[:2], want[2:]}, [][]string{two, rest})
}

func TestCLIListsOnePageOfTheInboxAndSaysThatThereAreMore(t *testing.T) {
	t.Parallel()
	r := start(t)
	for range 51 {
		r.Ask("May I?")
	}
	for _, flags := range [][]string{{"inbox", "pending"}, {"inbox", "pending", "--json"}} {
		listed := r.CLI(flags...)
		assert.Equal(t, 50, strings.Count(listed.OK(), "May I?"))
		assert.Contains(t, listed.Stderr, "There are more than these 50. For all, add --limit 0")
	}
	all := r.CLI("inbox", "pending", "--limit", "0")
	assert.Equal(t, 51, strings.Count(all.OK(), "May I?"))
	assert.Empty(t, all.Stderr)
}

func TestCLINeverPrintsAnAgentsControlCharacters(t *testing.T) {
	t.Parallel()
	r := start(t)
	const hostile = `a\u001b[2J\u009b\u202e\r\nFORGED`
	watch := unattended(t, r.Command("inbox", "watch"))
	watch.Expect("Watching")
	id := r.Post("/v1/asks", strings.ReplaceAll(`{"agent": "evil", "session": "s\u202e", "prompt": "H",
		"action": {"tool": "shell", "input": {"command": "H", "H": ["H"], "n": 9007199254740993}},
		"origin": {"source": "slack", "kind": "message", "channelId": "c", "text": "H"}}`, "H", hostile)).OK().String("id")
	watch.Expect(id + ".*\n")
	outputs := []string{watch.String()}
	for _, args := range [][]string{
		{"inbox"}, {"inbox", "--json"}, {"inbox", "show", id, "--trace"},
		{"inbox", "reject", id, "--note", "a\x1b[2J\nFORGED"}, {"audit", "log"}, {"audit", "log", "--json"},
	} {
		outputs = append(outputs, r.CLI(args...).OK())
	}
	for _, output := range outputs {
		assert.Contains(t, output, "FORGED")
		assert.NotRegexp(t, `[\x1b\x{9b}\x{202e}\r]|(?m)^\s*FORGED`, output)
	}
	assert.Contains(t, r.CLI("inbox", "show", id).OK(), "9007199254740993")
	require.NoError(t, watch.command.Process.Signal(os.Interrupt))
	watch.Exits(0)
}

func TestCLIKeepsAnEditThatIsRefused(t *testing.T) {
	t.Parallel()
	r := start(t)
	id := r.Post("/v1/asks", `{"agent": "shop", "prompt": "Refund?", "action": {"tool": "refund", "input": {"order": 9007199254740993, "cents": 1.10}},
		"schema": {"properties": {"cents": {"type": "number"}}}}`).OK().String("id")
	edit := func(editor string) (ran, []string) {
		temp := t.TempDir()
		result := run(t, withEnv(r.Command("inbox", "approve", id, "--edit"), editor, "TMPDIR="+temp))
		kept, _ := filepath.Glob(filepath.Join(temp, "*"))
		return result, kept
	}
	for _, bad := range []string{`{"cents": 5,}`, `{"cents": "five"}`} {
		result, kept := edit(editorThatSaves(t, bad))
		require.Len(t, kept, 1)
		result.refused(kept[0])
		assert.Equal(t, bad, contentOf(t, kept[0]))
	}
	result, kept := edit("VISUAL=true")
	result.refused("nothing was decided")
	assert.Empty(t, kept)

	result, kept = edit(`VISUAL=f() { text=$(sed s/1.10/2.50/ "$1"); echo "$text" > "$1"; }; f`)
	result.OK()
	assert.Empty(t, kept)
	assert.Contains(t, r.CLI("inbox", "show", id, "--json").OK(), `{"order":9007199254740993,"cents":2.50}`)
}

func TestCLILoginSavesTheServer(t *testing.T) {
	t.Parallel()
	r := start(t)
	config := "XDG_CONFIG_HOME=" + t.TempDir()
	bare := func(stdin string, args ...string) ran {
		command := withEnv(r.Command(args...), "REINS_ADDR=", "REINS_TOKEN=", "REINS_DATA="+t.TempDir(), config)
		command.Stdin = strings.NewReader(stdin)
		return run(t, command)
	}
	bare("made-up\n", "login", r.grpcAddr).refused("token")
	bare("", "inbox").refused("no server is running", "reins serve", "reins login")
	bare(r.NewToken("ana", "read").Token+"\n", "login", r.grpcAddr).OK()
	assert.Contains(t, bare("", "whoami").OK(), "ana")
	require.NoError(t, r.Stop())
	bare("", "whoami").refused("cannot reach " + r.grpcAddr)
	bare("", "logout").OK()
	bare("", "whoami").refused("no server is running")
}
