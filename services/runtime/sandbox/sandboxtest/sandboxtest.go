// Package sandboxtest checks that a sandbox provider does what Reins relies on. The sandbox needs a POSIX shell.
package sandboxtest

import (
	"bufio"
	"context"
	"crypto/rand"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// patience bounds each case.
const patience = 2 * time.Minute

// Run checks a provider. settings holds what a plan would give it, such as BaseURL, Token and Options.
// The cases for an optional interface are skipped if the sandbox lacks it.
func Run(t *testing.T, provider sandbox.Provider, settings sandbox.Spec) {
	t.Setenv("SANDBOXTEST_SECRET", "the server's own")
	for _, c := range []struct {
		name  string
		check func(*trial)
	}{
		{"Lifecycle", lifecycle}, {"Commands", commands}, {"Secrets", secrets}, {"Killing", killing},
		{"Files", files}, {"Listing", listing}, {"Watching", watching}, {"Checkpoints", checkpoints},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(newTrial(t, provider, settings)) })
	}
}

type trial struct {
	*testing.T
	ctx      context.Context
	provider sandbox.Provider
	spec     sandbox.Spec
	box      sandbox.Sandbox
}

func newTrial(t *testing.T, provider sandbox.Provider, spec sandbox.Spec) *trial {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	t.Cleanup(cancel)
	spec.Name, spec.Lifecycle = "reins-test-"+strings.ToLower(rand.Text()), sandbox.Durable
	spec.StateDir, spec.KeptDir, spec.Workspace = t.TempDir(), filepath.Join(t.TempDir(), "kept"), t.TempDir()
	tr := &trial{T: t, ctx: ctx, provider: provider, spec: spec}
	require.NoError(t, provider.Check(spec))
	require.False(t, tr.exists(), "a sandbox exists before it is made")
	t.Cleanup(func() { assert.NoError(t, provider.Delete(ctx, spec)) })
	require.NoError(t, provider.Create(ctx, spec))
	if provider.Remote() {
		tr.spec.Workspace = "."
		tr.open()
		tr.sh("mkdir work")
		tr.spec.Workspace = "work"
	}
	tr.open()
	return tr
}

func (t *trial) exists() bool {
	exists, err := t.provider.Exists(t.ctx, t.spec)
	require.NoError(t, err)
	return exists
}

func (t *trial) open() {
	box, err := t.provider.Open(t.ctx, t.spec)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, box.Close(), "Close can be called twice") })
	t.box = box
}

func (t *trial) sh(script string) string {
	t.Helper()
	var output strings.Builder
	require.NoError(t, sandbox.Succeed(t.ctx, t.box, sandbox.Command{Args: []string{"sh", "-ec", script}, Stdout: &output}))
	return strings.TrimSpace(output.String())
}

func optional[Ability any](t *trial) Ability {
	ability, ok := t.box.(Ability)
	if !ok {
		t.Skip("the sandbox does not have this optional interface")
	}
	return ability
}

func lifecycle(t *trial) {
	require.True(t, t.exists())
	t.sh(`echo work >w; echo home >"$HOME/h"`)
	require.NoError(t, t.box.Close())
	_, err := t.box.Start(t.ctx, sandbox.Command{Args: []string{"true"}})
	require.Error(t, err, "a closed sandbox starts nothing")
	t.open()
	assert.Equal(t, "work\nhome", t.sh(`cat w "$HOME/h"`), "Close keeps every file")
	require.NoError(t, t.box.Close())
	for range 2 {
		require.NoError(t, t.provider.Delete(t.ctx, t.spec))
	}
	assert.False(t, t.exists())
}

func commands(t *trial) {
	assert.Equal(t, t.box.Layout().Workspace+"\n"+t.box.Layout().Home, t.sh(`mkdir inner; pwd -P; echo "$HOME"`))
	const awkward = "a b;$(c) 'd' &e=%20+\n"
	input := strings.Repeat("\x00\xff123456", 16<<10)
	var stdout, stderr strings.Builder
	code, err := sandbox.Run(t.ctx, t.box, sandbox.Command{
		Args: []string{"sh", "-c", `cat; printf '%s|%s|%s' "$1" "$WORD" "${PWD##*/}" >&2; exit 7`, "sh", awkward},
		Dir:  "inner", Env: []string{"WORD=" + awkward}, Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr,
	})
	require.NoError(t, err)
	assert.Equal(t, 7, code)
	assert.True(t, input == stdout.String(), "the input came back changed")
	assert.Equal(t, awkward+"|"+awkward+"|inner", stderr.String())
	assert.Empty(t, t.sh("cat"), "with no Stdin, the input is empty")
	for _, args := range [][]string{nil, {"no-such-program"}, {"echo", "\x00"}} {
		assert.Error(t, sandbox.Succeed(t.ctx, t.box, sandbox.Command{Args: args}), "%q", args)
	}
}

func secrets(t *trial) {
	environment := t.sh("env")
	assert.NotContains(t, environment, "SANDBOXTEST_SECRET")
	if t.spec.Token != "" {
		assert.NotContains(t, environment, t.spec.Token)
	}
}

func killing(t *trial) {
	for _, end := range []func(sandbox.Process, context.CancelFunc){
		func(process sandbox.Process, _ context.CancelFunc) { process.Kill() },
		func(_ sandbox.Process, cancel context.CancelFunc) { cancel() },
		func(sandbox.Process, context.CancelFunc) { require.NoError(t, t.box.Close()); t.open() },
	} {
		t.sh("rm -f pipe; mkfifo pipe")
		ctx, cancel := context.WithCancel(t.ctx)
		printed, stdout := io.Pipe()
		process, err := t.box.Start(ctx, sandbox.Command{Args: []string{"sh", "-c", "exec 3<>pipe; sleep 600 & echo begun; wait"}, Stdout: stdout})
		require.NoError(t, err)
		_, err = bufio.NewReader(printed).ReadString('\n')
		require.NoError(t, err)
		end(process, cancel)
		code, err := process.Wait()
		cancel()
		assert.True(t, code != 0 || err != nil, "a killed command does not succeed")
		t.sh("exec 3<>pipe 4<pipe 3>&-; cat <&4") // This ends only once the child, which holds the pipe, is gone.
	}
}

func files(t *trial) {
	content := []byte("\x00\xff one\r\n")
	require.NoError(t, t.box.WriteFile(t.ctx, "a b/c&d.txt", content))
	for _, path := range []string{"a b/c&d.txt", t.box.Layout().Workspace + "/a b/c&d.txt"} {
		read, err := t.box.ReadFile(t.ctx, path, int64(len(content)))
		require.NoError(t, err)
		assert.Equal(t, content, read)
	}
	_, err := t.box.ReadFile(t.ctx, "a b/c&d.txt", int64(len(content)-1))
	require.Error(t, err, "a file over the limit is refused, not cut")
	_, err = t.box.ReadFile(t.ctx, "missing", 1)
	require.ErrorIs(t, err, fs.ErrNotExist)

	t.sh(`echo old, and longer >script; chmod 755 script; echo private >"$HOME/private"; ln -s "$HOME" out`)
	require.NoError(t, t.box.WriteFile(t.ctx, "script", []byte("#!/bin/sh\necho new")))
	assert.Equal(t, "new", t.sh("./script"), "a file that is written keeps its mode")
	for _, path := range []string{"../private", "out/private", t.box.Layout().Home + "/private"} {
		_, err = t.box.ReadFile(t.ctx, path, 100)
		require.Error(t, err, path)
		require.Error(t, t.box.WriteFile(t.ctx, path, nil), path)
	}
	assert.Equal(t, "private", t.sh("cat out/private"))
}

func listing(t *trial) {
	lister := optional[sandbox.Lister](t)
	t.sh("mkdir d; printf 123 >c; touch d/inner; ln -s / e")
	found, err := lister.ListFiles(t.ctx, ".", "", 100)
	require.NoError(t, err)
	require.Len(t, found, 3)
	assert.Equal(t, []any{"c", int64(3), true, "d", true}, []any{found[0].Name, found[0].Size, found[0].Mode.IsRegular(), found[1].Name, found[1].Mode.IsDir()})
	page, err := lister.ListFiles(t.ctx, ".", found[0].Name, 1)
	require.NoError(t, err)
	require.Equal(t, found[1:2], page)
	_, err = lister.ListFiles(t.ctx, "missing", "", 100)
	require.ErrorIs(t, err, fs.ErrNotExist)
	_, err = lister.ListFiles(t.ctx, "e", "", 100)
	require.Error(t, err, "a link does not lead out of the workspace")
}

func watching(t *trial) {
	watcher := optional[sandbox.Watcher](t)
	require.ErrorIs(t, watcher.Watch(t.ctx, "missing", true, func(sandbox.Change) {}), fs.ErrNotExist)
	t.sh("mkdir -p old/deep; touch old/deep/file gone")
	ctx, cancel := context.WithCancel(t.ctx)
	changes := make(chan sandbox.Change, 1000)
	go func() {
		defer close(changes)
		_ = watcher.Watch(ctx, ".", true, func(change sandbox.Change) { changes <- change })
	}()
	require.Equal(t, sandbox.Ready, (<-changes).Type)
	expect := func(wanted ...sandbox.Change) {
		for len(wanted) > 0 {
			seen, open := <-changes
			require.True(t, open, "the watch ended without %v", wanted)
			wanted = slices.DeleteFunc(wanted, func(change sandbox.Change) bool { return change == seen })
		}
	}
	t.sh("mkdir -p new/deep; touch new/deep/file; echo x >old/deep/file; rm gone; mv old moved")
	expect(sandbox.Change{Type: sandbox.Created, Path: "new/deep/file"}, sandbox.Change{Type: sandbox.Removed, Path: "gone"},
		sandbox.Change{Type: sandbox.Created, Path: "moved/deep/file"})
	t.sh("echo y >>moved/deep/file; echo y >>new/deep/file")
	expect(sandbox.Change{Type: sandbox.Written, Path: "moved/deep/file"}, sandbox.Change{Type: sandbox.Written, Path: "new/deep/file"})
	cancel()
	for range changes { // Watch must return.
	}
}

func checkpoints(t *trial) {
	saver := optional[sandbox.Checkpointer](t)
	const describe = `find . -exec ls -ld {} + | awk '{print $1, $9, $11}' | sort; cat d/run`
	t.sh(`mkdir d empty; echo one >d/run; chmod 755 d/run; ln -s d/run link; touch "$(printf 'odd\377')"; chmod 555 d`)
	before := t.sh(describe)
	first, err := saver.Checkpoint(t.ctx, "first")
	require.NoError(t, err)
	t.sh("rm link; rmdir empty; echo two >d/run; chmod 644 d/run; touch added")
	second, err := saver.Checkpoint(t.ctx, "")
	require.NoError(t, err)
	all, err := saver.Checkpoints(t.ctx)
	require.NoError(t, err)
	require.Len(t, all, 2)
	assert.Equal(t, []string{first.ID, "first", second.ID}, []string{all[0].ID, all[0].Comment, all[1].ID})

	for _, id := range []string{"missing", "..", "../" + first.ID} {
		require.ErrorIs(t, saver.Restore(t.ctx, id), fs.ErrNotExist)
		require.ErrorIs(t, saver.DeleteCheckpoint(t.ctx, id), fs.ErrNotExist)
	}
	assert.Equal(t, "two", t.sh("cat d/run"))
	require.NoError(t, saver.Restore(t.ctx, first.ID))
	assert.Equal(t, before, t.sh(describe))
	t.sh("chmod 755 d")

	require.NoError(t, saver.DeleteCheckpoint(t.ctx, second.ID))
	require.ErrorIs(t, saver.Restore(t.ctx, second.ID), fs.ErrNotExist)
	all, err = saver.Checkpoints(t.ctx)
	require.NoError(t, err)
	assert.Len(t, all, 1)
}
