package e2e

import (
	"debug/buildinfo"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
)

func TestGoInstallFromAGitURLRunsTheDemo(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "git", "your system's package manager")
	const module = "github.com/reins-dev/reins"
	repository, bin := filepath.Join(t.TempDir(), "reins.git"), t.TempDir()
	tool := func(dir string, args ...string) string {
		command := exec.CommandContext(t.Context(), args[0], args[1:]...)
		command.Dir = dir
		command.Env = append(os.Environ(), "GOBIN="+bin, "GOPRIVATE=github.com/reins-dev", "GONOPROXY=github.com/reins-dev", "GONOSUMDB=*",
			"GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
			"GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module,
			// The same files then make the same version, whose build is cached.
			"GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z")
		return run(t, command).OK()
	}
	tool(bin, "git", "init", "--bare", repository)
	git := []string{"git", "--git-dir", repository, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}
	tool(testenv.Root(), append(git, "add", "--all")...)
	tool(testenv.Root(), append(git, "commit", "--message", "Snapshot")...)

	// The real module cache spares a rebuild of every dependency. The snapshot is taken out of it again.
	tool(bin, "go", "install", "-race=false", "-modcacherw", module+"/cmd/reins@latest")
	installed := filepath.Join(bin, "reins")
	info, err := buildinfo.ReadFile(installed)
	require.NoError(t, err)
	require.True(t, strings.HasSuffix(info.Main.Version, tool(bin, append(git, "rev-parse", "--short=12", "HEAD")...)), info.Main.Version)
	cache := tool(bin, "go", "env", "GOMODCACHE")
	downloads, _ := filepath.Glob(filepath.Join(cache, "cache", "download", module, "@v", info.Main.Version+".*"))
	for _, path := range append(downloads, filepath.Join(cache, module+"@"+info.Main.Version)) {
		require.NoError(t, os.RemoveAll(path))
	}

	output := run(t, demoOf(t, installed, "--yes")).OK()
	assert.Regexp(t, `Files after: +TODO.txt\n`, output)
	assert.Contains(t, output, "execution.finished")
}
