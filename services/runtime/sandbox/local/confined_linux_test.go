package local_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
)

func TestFilesOutsideAreOutOfReach(t *testing.T) {
	home := tempDir(t)
	t.Setenv("HOME", home)
	spec := newSpec(t)
	box := open(t, spec)
	for _, path := range []string{
		put(t, filepath.Join(home, ".ssh", "id"), "secret"),
		put(t, filepath.Join(spec.Hidden[0], "admin.token"), "secret"),
		put(t, filepath.Join(spec.StateDir, "private"), "secret"),
		put(t, filepath.Join(tempDir(t), "other-workspace"), "secret"),
	} {
		before, err := os.Stat(path)
		require.NoError(t, err)
		for _, attempt := range []string{
			`cat "$1"`, `ls "${1%/*}"`, `echo x >>"$1"`, `echo x >"$1.new"`, `rm -f "$1"`, `mv "$1" .`, `ln "$1" hard`,
			`chmod 600 "$1"`, `touch -c -d 2001-01-01 "$1"`, `chgrp "$(id -g)" "$1"`,
			`ln -sf "$1" soft; cat soft`, `chmod 600 soft`, `cat "/proc/self/root$1"`,
		} {
			denied(t, box, script(attempt, path))
		}
		after, err := os.Stat(path)
		require.NoError(t, err)
		require.Equal(t, []any{before.Mode(), before.ModTime(), before.Size()}, []any{after.Mode(), after.ModTime(), after.Size()})
	}
}

func TestOwnFoldersAreWritable(t *testing.T) {
	box := open(t, newSpec(t))
	for _, dir := range []string{".", box.Layout().Home, box.Layout().Temp} {
		require.Equal(t, "751 978307200", succeed(t, box, script(
			`cd "$1"; mkdir d; echo x >d/f; mv d/f f; chgrp "$(id -g)" f; chmod 4751 f; touch -d @978307200 f; stat -c '%a %Y' f`, dir)))
	}
}

func TestSystemCalls(t *testing.T) {
	box := open(t, newSpec(t))
	near, terminal, err := newTerminal()
	require.NoError(t, err)
	defer near.Close()
	file := put(t, filepath.Join(tempDir(t), "config"), "text")
	command := acting(t, "calls", strconv.Itoa(os.Getpid()), file, terminal)
	command.Readable = append(command.Readable, file)
	succeed(t, box, command)
	require.Equal(t, "typed", succeed(t, box, acting(t, "terminal")))
	require.Regexp(t, `^CapPrm:\s+0+\nCapEff:\s+0+$`, succeed(t, box, script(`grep -E 'Cap(Prm|Eff)' /proc/self/status`)))
}

func TestEnvironmentIsScrubbed(t *testing.T) {
	t.Setenv("REINS_ADMIN_TOKEN", "made-up-secret")
	for _, unconfined := range []bool{false, true} {
		spec := newSpec(t)
		spec.Unconfined = unconfined
		spec.Model = &sandbox.Model{Provider: "openai", BaseURL: "http://127.0.0.1:1/v1", Key: "made-up-secret"}
		box := open(t, spec)
		env := succeed(t, box, sandbox.Command{Args: []string{"env"}, Env: []string{"ADDED=a b"}}) + "\n"
		require.NotContains(t, env, "made-up-secret")
		require.Contains(t, env, "ADDED=a b\n")
		require.Contains(t, env, "HOME="+filepath.Join(spec.StateDir, "home")+"\n")
	}
}

func TestPasswordsLeaveTheCommandLine(t *testing.T) {
	args := acting(t, "cmdline", "--postgres=postgres://u:p@ss@db/x", "redis://:abc@cache", "host=db password=abc", "a@b").Args
	output, err := exec.Command(args[0], args[1:]...).Output()
	require.NoError(t, err)
	require.Equal(t, fmt.Sprintln("[--postgres=postgres://u:****@db/x redis://:***@cache host=db password=*** a@b]", args[3:]), string(output))
}

func TestReadOnlyConfigBesideWritableState(t *testing.T) {
	spec := newSpec(t)
	box := open(t, spec)
	config := filepath.Dir(put(t, filepath.Join(spec.StateDir, "harness", "config.toml"), "policy"))
	state := filepath.Dir(put(t, filepath.Join(config, "sessions", "one"), ""))
	with := func(text string) sandbox.Command {
		command := script(text)
		command.Dir, command.Readable, command.Writable = config, []string{config}, []string{state}
		return command
	}
	require.Equal(t, "policy", succeed(t, box, with(`echo x >sessions/two; cat config.toml`)))
	for _, attempt := range []string{`echo x >config.toml`, `echo x >rules`, `mv sessions old`, `ln config.toml sessions/c`} {
		denied(t, box, with(attempt))
	}
	denied(t, box, script(`cat "$1/config.toml"`, config))
}

func TestToolchainUnderHome(t *testing.T) {
	home := tempDir(t)
	t.Setenv("HOME", home)
	put(t, filepath.Join(home, ".tool", "bin", "tool"), "#!/bin/sh\ncat \"$(dirname \"$0\")/../lib/data\"")
	put(t, filepath.Join(home, ".tool", "lib", "data"), "works")
	secrets := []string{
		put(t, filepath.Join(home, ".tool", "lib", "reins", "token"), "secret"),
		put(t, filepath.Join(home, ".tool", "credentials.toml"), "secret"),
		put(t, filepath.Join(home, ".local", "share", "login"), "secret"),
		put(t, filepath.Join(home, "elsewhere", "secret"), "secret"),
	}
	spec := newSpec(t)
	spec.Hidden = append(spec.Hidden, filepath.Dir(secrets[0]))
	t.Setenv("PATH", fmt.Sprintf("%[1]s/.tool/bin:%[1]s/.local/bin:%s/tools:%s", home, spec.Workspace, os.Getenv("PATH")))
	box := open(t, spec)
	require.Equal(t, "works", succeed(t, box, sandbox.Command{Args: []string{"tool"}}))
	succeed(t, box, script(`ln -s "$1/elsewhere" tools`, home)) // a folder on PATH, if the link were believed
	for _, secret := range secrets {
		denied(t, box, script(`cat "$1"`, secret))
	}
}

func TestOpenRefuses(t *testing.T) {
	needConfinement(t)
	home := tempDir(t)
	t.Setenv("HOME", home)
	for want, spoil := range map[string]func(*sandbox.Spec){
		"is or holds the home folder": func(s *sandbox.Spec) { s.Workspace = home },
		"use a project's folder":      func(s *sandbox.Spec) { s.Workspace = filepath.Dir(home) },
		"data, which an agent":        func(s *sandbox.Spec) { s.Hidden = []string{filepath.Join(s.Workspace, "data")} },
		"state, which an agent":       func(s *sandbox.Spec) { s.StateDir = filepath.Join(s.Workspace, "state") },
		"no such file":                func(s *sandbox.Spec) { s.Workspace += "/absent" },
		"sandbox.network.allow":       func(s *sandbox.Spec) { s.AllowHosts = []string{"https://example.com/"} },
		"model.provider":              func(s *sandbox.Spec) { s.Model = &sandbox.Model{Provider: "other"} },
		"model.base_url":              func(s *sandbox.Spec) { s.Model = &sandbox.Model{Provider: "openai"} },
	} {
		spec := newSpec(t)
		spoil(&spec)
		_, err := local.Open(spec)
		require.ErrorContains(t, err, want)
	}
}

func TestRefusedWithoutLandlock(t *testing.T) {
	spec := newSpec(t)
	var confined, unconfined error
	withoutLandlock(t, func() {
		_, confined = local.Open(spec)
		spec.Unconfined = true
		_, unconfined = local.Open(spec)
	})
	require.ErrorContains(t, confined, "Linux 6.12")
	require.ErrorContains(t, confined, "isolation: none")
	require.NoError(t, unconfined)
}
