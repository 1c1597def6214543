package workspace_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox/local"
	"github.com/reins-dev/reins/services/runtime/workspace"
	"github.com/reins-dev/reins/services/runtime/workspace/workspacetest"
)

func TestMain(m *testing.M) {
	local.Main()
	os.Exit(m.Run())
}

func TestDirectory(t *testing.T) {
	workspacetest.Run(t, workspace.Directory{}, workspace.Spec{}, `[ -z "$(ls -A)" ]; touch made`)
}

func TestGit(t *testing.T) {
	dir := t.TempDir()
	setup := exec.Command("sh", "-ec", `git init -q -b main origin; cd origin; git config user.name a; git config user.email a@b
		echo one >f; git add f; git commit -qm one; git checkout -qb side; echo two >f; git commit -qam two; git checkout -q main`)
	setup.Dir, setup.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}
	said, err := setup.CombinedOutput()
	require.NoError(t, err, "%s", said)
	const work = `; echo mine >f; git commit -qam mine; git fsck`

	t.Run("path", func(t *testing.T) {
		workspacetest.Run(t, workspace.Git{}, workspace.Spec{Source: dir + "/origin"}, `grep one f`+work)
	})
	t.Run("private URL", func(t *testing.T) {
		git, err := exec.LookPath("git")
		require.NoError(t, err)
		backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
		forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if _, password, _ := r.BasicAuth(); password != "made-up-token" {
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			backend.ServeHTTP(w, r)
		}))
		defer forge.Close()
		workspacetest.Run(t, workspace.Git{}, workspace.Spec{Source: forge.URL + "/origin", Ref: "side", Token: "made-up-token"}, `grep two f`+work)
	})
}

func TestGitRefusesWhatCouldRunAProgram(t *testing.T) {
	for _, spec := range []workspace.Spec{
		{Source: "--upload-pack=touch x"}, {Source: "ext::sh -c x"}, {Source: "ssh://example.com/r"}, {Source: "git@example.com:r"},
		{Source: "file:///srv/r"}, {Source: "relative"}, {Source: "https://user:secret@example.com/r"}, {Source: "/r", Ref: "--orphan=x"},
	} {
		_, err := workspace.Git{}.Check(spec)
		assert.Error(t, err, "%+v", spec)
	}
}
