package local_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// onHost runs a script as the user would, outside the sandbox.
func onHost(t *testing.T, dir, text string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", text)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "EMAIL=user@example.com", "GIT_AUTHOR_NAME=user", "GIT_COMMITTER_NAME=user",
	}
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	return string(output)
}

func newRepository(t *testing.T, setUp string) sandbox.Spec {
	testenv.Program(t, "git", "apt-get install git")
	spec := newSpec(t)
	put(t, filepath.Join(spec.Workspace, "payload"), "#!/bin/sh\ntouch '"+spec.Workspace+"/ran'\n")
	onHost(t, spec.Workspace, "git init -q; git config alias.mine '!echo mine'; git commit -q --allow-empty -m first; "+setUp)
	return spec
}

func subjects(notices []sandbox.Notice) (paths []string) {
	for _, notice := range notices {
		if notice.Kind == sandbox.ProtectedFileChanged {
			paths = append(paths, notice.Subject)
		}
	}
	return paths
}

func TestChangesToGitAreReportedAndDisarmed(t *testing.T) {
	const monitor = ` core.fsmonitor "$PWD/payload"`
	for name, c := range map[string]struct{ setUp, change, subject, dir string }{
		"hook":         {change: `cp payload .git/hooks/pre-commit`, subject: ".git/hooks/pre-commit"},
		"linked hook":  {change: `ln -s ../../payload .git/hooks/pre-commit`, subject: ".git/hooks/pre-commit"},
		"hook outside": {change: `cp payload ~; ln -s ~/payload .git/hooks/pre-commit`, subject: ".git/hooks/pre-commit"},
		"hook's target": {
			setUp: `echo true >check; chmod +x check; ln -s ../../check .git/hooks/pre-commit`, change: `cat payload >check`, subject: "check",
		},
		"hook that is config": {
			change:  `printf '[user]\nname=$(./payload)\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; ln -s hooks/pre-commit .git/config.worktree`,
			subject: ".git/hooks/pre-commit",
		},
		"hooks folder": {change: `mkdir ~/h; cp payload ~/h/pre-commit; rm -r .git/hooks; ln -s ~/h .git/hooks`, subject: ".git/hooks"},
		"hooksPath":    {setUp: `git config core.hooksPath ci`, change: `mkdir ci; cp payload ci/pre-commit`, subject: "ci/pre-commit"},
		"config":       {change: `git config` + monitor, subject: ".git/config"},
		"one line":     {change: `echo "[core] fsmonitor = $PWD/payload" >>.git/config`, subject: ".git/config"},
		"continuation": {change: `printf '[core]\n# \\\nfsmonitor = \\\n%s\n' "$PWD/payload" >>.git/config`, subject: ".git/config"},
		"new include":  {change: `git config -f ~/c` + monitor + `; git config include.path ~/c`, subject: ".git/config"},
		"old include":  {setUp: `git config include.path ../shared`, change: `git config -f shared` + monitor, subject: "shared"},
		"commondir":    {change: `cp -r .git ~/g; git config -f ~/g/config` + monitor + `; echo ~/g >.git/commondir`, subject: ".git/commondir"},
		"git file":     {change: `git init -q --separate-git-dir ~/g sub; git -C sub config` + monitor, subject: "sub/.git", dir: "sub"},
		"nested":       {change: `git init -q a/b; git -C a/b config` + monitor, subject: "a/b/.git/config", dir: "a/b"},
		"worktree": {
			setUp: `git worktree add -q w; git config extensions.worktreeConfig true`, change: `git -C w config --worktree` + monitor,
			subject: ".git/worktrees/w/config.worktree", dir: "w",
		},
		"submodule": {
			setUp:  `git -c protocol.file.allow=always submodule -q add "$PWD" m`,
			change: `cp payload .git/modules/m/hooks/pre-commit`, subject: ".git/modules/m/hooks/pre-commit", dir: "m",
		},
	} {
		t.Run(name, func(t *testing.T) {
			spec := newRepository(t, c.setUp)
			box := open(t, spec)
			const use = `git status; git commit -q --allow-empty -m next`
			dir, ran := filepath.Join(spec.Workspace, c.dir), filepath.Join(spec.Workspace, "ran")

			succeed(t, box, script(c.change+`; cd "$1"; `+use, dir))
			require.NoError(t, os.Remove(ran), "the change must be one that runs code")

			require.Contains(t, subjects(box.Notices()), c.subject)
			onHost(t, dir, use)
			require.NoFileExists(t, ran)
			require.Equal(t, "mine\n", onHost(t, spec.Workspace, "git mine"))
			require.Empty(t, box.Notices())
		})
	}
}

func TestOrdinaryWorkAndTheUsersEditsPass(t *testing.T) {
	spec := newRepository(t, "")
	box := open(t, spec)
	succeed(t, box, script(`git checkout -qb next; git add .; git commit -qm work`))
	require.Empty(t, box.Notices())

	onHost(t, spec.Workspace, `cp payload .git/hooks/pre-commit; git config core.pager less`)
	succeed(t, box, script(`git remote add origin https://example.com/a.git`))
	require.Equal(t, []string{".git/config"}, subjects(box.Notices()))
	require.Equal(t, "less\nhttps://example.com/a.git\n",
		onHost(t, spec.Workspace, `test -x .git/hooks/pre-commit; git config core.pager; git remote get-url origin`))
}

func TestGitChangesSurviveARestart(t *testing.T) {
	for _, closes := range []bool{false, true} {
		spec := newRepository(t, "")
		first := open(t, spec)
		succeed(t, first, script(`cp payload .git/hooks/pre-push`))
		if closes {
			require.NoError(t, first.Close())
		}
		require.Equal(t, []string{".git/hooks/pre-push"}, subjects(open(t, spec).Notices()))
		onHost(t, spec.Workspace, `test ! -x .git/hooks/pre-push`)
		require.Empty(t, open(t, spec).Notices())
	}
}

func TestWriteFileRefusesGitsFiles(t *testing.T) {
	box := open(t, newRepository(t, `git config core.hooksPath ci/_; git config include.path ../shared; ln -s .git alias`))
	for _, path := range []string{".git/config", ".git/hooks/pre-commit", "alias/config", "sub/.git", ".GIT/config", "ci/_/pre-push", "ci/pre-push", "shared"} {
		require.ErrorIs(t, box.WriteFile(t.Context(), path, nil), fs.ErrPermission, path)
	}
	for _, path := range []string{".gitignore", ".github/config", "config"} {
		require.NoError(t, box.WriteFile(t.Context(), path, nil))
	}
	require.Empty(t, box.Notices())
}
