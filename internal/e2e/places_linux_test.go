package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/spritetest"
)

// leave makes a call that a kill is going to cut off.
func (c *caller) leave(args ...string) {
	command := c.Command(args...)
	require.NoError(c.of.t, command.Start())
	c.of.t.Cleanup(func() { _ = command.Wait() })
}

func TestAKillLeavesNothingEphemeral_Field25(t *testing.T) {
	t.Parallel()
	sprites := spritetest.Start(t)
	r := start(t, "SPRITES_TOKEN="+spritetest.Token)
	attached, theirs := r.scratch(), sprites.Add("theirs")
	require.NoError(t, os.WriteFile(attached+"/precious", []byte("x"), 0o600))
	require.NoError(t, os.WriteFile(theirs+"/precious", []byte("x"), 0o600))
	const hang = `[{run: [sh, -c, 'sleep 600 & touch hanging; wait']}]`
	hanging := func(pattern string) func() bool {
		return func() bool { found, _ := filepath.Glob(pattern + "/hanging"); return len(found) > 0 }
	}
	anyOwn := func() bool {
		for _, folder := range r.startFolders() {
			if isThere(folder + "/workspace/hanging") {
				return true
			}
		}
		return false
	}
	held, release := make(chan string, 2), make(chan struct{})
	sprites.Observe(func(method, name string) {
		if strings.HasPrefix(name, "reins-") {
			held <- method
			<-release
		}
	})
	inSprite := "harness: {kind: none}\nsandbox: {provider: sprite, baseUrl: " + sprites.URL

	// During create: in a hook, and while the service makes a sprite.
	r.Apply("name: a\nharness: {kind: none}\nhooks: {beforeStart: " + hang + "}")
	r.Apply("name: b\n" + inSprite + "}")
	r.Apply("name: c\n" + inSprite + ", lifecycle: attached, name: theirs}\nhooks: {beforeStart: " + hang + "}")
	for _, agent := range []string{"a", "b", "c"} {
		r.leave("agent", "start", agent)
	}
	soon(t, "a's hook runs", anyOwn)
	soon(t, "c's hook runs", hanging(theirs+"/reins/*"))
	require.Equal(t, http.MethodPost, <-held)
	sprites.Observe(nil)

	// During run and stop. None of these waits for the starts above.
	r.startAgent(fmt.Sprintf("name: d\nharness: {kind: none}\nworkspace: {root: %s}", attached))
	r.leave("sandbox", "run", "d", "--timeout", "5m", "--", "sh", "-c", "setsid sleep 600 & touch hanging; wait")
	soon(t, "d's command runs", hanging(attached))
	r.startAgent("name: e\n" + inSprite + "}")
	sprites.Observe(func(method, _ string) { held <- method; <-release })
	r.leave("agent", "stop", "e")
	require.Equal(t, http.MethodDelete, <-held)
	sprites.Observe(nil)
	require.NotEmpty(t, processesIn(attached))
	require.Len(t, sprites.Names(), 3)

	r.Kill()
	r.Restart()
	close(release)
	soon(t, "only d's folder is left", func() bool { return len(r.startFolders()) == 1 })
	r.CLI("agent", "stop", "d").OK()
	soon(t, "no folder is left", func() bool { return len(r.startFolders()) == 0 })
	soon(t, "no process is left", func() bool {
		count := len(processesIn(attached)) + len(processesIn(theirs))
		for _, node := range r.Playing("runtime") {
			count += len(processesIn(node.Data))
		}
		return count == 0
	})
	assert.Equal(t, []string{"theirs"}, sprites.Names())
	assert.False(t, hanging(theirs+"/reins/*")(), "the ephemeral workspace in the attached sprite is gone")
	assert.Empty(t, sprites.Policy("theirs"))
	assert.Equal(t, "xx", contentOf(t, attached+"/precious")+contentOf(t, theirs+"/precious"))

	// A stop ends a start that hangs.
	owner := r.Via(r.Playing("runtime")[0])
	owner.leave("agent", "start", "a")
	soon(t, "a's hook runs again", anyOwn)
	owner.CLI("agent", "stop", "a").OK()
	assert.Empty(t, r.startFolders())
}

func TestATurnInASprite(t *testing.T) {
	t.Parallel()
	sprites := spritetest.Start(t)
	r := start(t, "SPRITES_TOKEN="+spritetest.Token)
	place := fmt.Sprintf("name: far\nworkspace: {lifecycle: durable}\nsandbox: {provider: sprite, baseUrl: %s, lifecycle: durable, name: far, network: {allow: [example.com]}", sprites.URL)
	const script = "\nharness: {kind: native, model: {provider: scripted, script: [{tool: shell, input: {command: 'echo ran >>log'}}, {text: done}]}}"
	r.Apply(place + "}" + script)
	turn := r.Submit("far", "s", "go")
	pending := turn.Parked()
	r.Kill()
	r.Restart()
	r.Approve(pending)
	assert.Equal(t, "done", turn.Ended().GetText())
	assert.Equal(t, "allow example.com, deny *", sprites.Policy("far"))
	saved := r.CLI("sandbox", "checkpoint", "far").OK()
	r.in("far", "echo later >>log")
	r.CLI("agent", "stop", "far").OK()
	r.startAgent(place + ", options: {checkpoint: " + saved + "}}" + script)
	assert.Equal(t, "ran", r.in("far", "cat log"))

	for plan, why := range map[string]string{
		`"harness": {"kind": "codex"}`:                                                                                      "secret would have to enter",
		`"harness": {"kind": "none"}, "workspace": {"lifecycle": "durable"}`:                                                "takes its files with it",
		`"harness": {"kind": "none"}, "workspace": {"kind": "git", "repository": "https://example.com/r", "tokenEnv": "T"}`: "workspace.tokenEnv",
	} {
		body := fmt.Sprintf(`{"sandbox": {"provider": "sprite", "baseUrl": %q}, %s}`, sprites.URL, plan)
		assert.Contains(t, r.Do("PUT", "/v1/agents/other", body).Fails(fault.Invalid), why)
	}
	assert.NotContains(t, r.Yard.Logs(), spritetest.Token)
}
