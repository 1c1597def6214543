// Package workspacetest checks that a kind of workspace does what Reins relies on.
package workspacetest

import (
	"context"
	"encoding/base64"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
	"github.com/reins-dev/reins/services/runtime/workspace"
)

// Run checks a kind with one plan's settings. use is a shell command that must succeed in the filled workspace,
// and may change it as an agent would.
func Run(t *testing.T, kind workspace.Kind, spec workspace.Spec, use string) {
	hosts, err := kind.Check(spec)
	require.NoError(t, err)
	with := func(spec sandbox.Spec, act func(sandbox.Sandbox)) {
		spec.StateDir, spec.Unconfined = t.TempDir(), local.CanConfine() != nil
		box, err := local.Open(spec)
		require.NoError(t, err)
		defer box.Close()
		act(box)
	}
	source := contents(t, spec.Source)
	// Each start gets a workspace of its own, whatever the last one did to its own.
	for range 2 {
		draft, root := t.TempDir(), filepath.Join(t.TempDir(), "renamed")
		with(sandbox.Spec{Workspace: draft, AllowHosts: hosts, Furnishing: true}, func(box sandbox.Sandbox) {
			require.NoError(t, kind.Fill(t.Context(), box, spec))
		})
		require.NoError(t, os.Rename(draft, root))
		filled := contents(t, root)
		for name, content := range filled {
			if spec.Token != "" {
				assert.NotContains(t, content, spec.Token, "the token is in %s", name)
				assert.NotContains(t, content, base64.RawStdEncoding.EncodeToString([]byte("x-access-token:"+spec.Token)), "the token is in %s", name)
			}
		}
		with(sandbox.Spec{Workspace: root}, func(box sandbox.Sandbox) {
			require.NoError(t, kind.Verify(t.Context(), box, spec))
			assert.Equal(t, filled, contents(t, root), "Verify changes nothing")
			require.NoError(t, sandbox.Succeed(t.Context(), box, sandbox.Command{Args: []string{"sh", "-ec", use}}))
			require.NoError(t, kind.Verify(t.Context(), box, spec), "a durable workspace is accepted again after use")
			overwrite := `find . -type f -exec sh -c 'for f; do chmod u+w "$f"; echo overwritten >"$f"; done' sh {} +`
			require.NoError(t, sandbox.Succeed(t.Context(), box, sandbox.Command{Args: []string{"sh", "-ec", overwrite}}))
		})
		assert.Equal(t, source, contents(t, spec.Source), "the workspace shares no file with its source")
		if len(filled) > 0 {
			ended, cancel := context.WithCancel(t.Context())
			cancel()
			with(sandbox.Spec{Workspace: t.TempDir(), AllowHosts: hosts, Furnishing: true}, func(box sandbox.Sandbox) {
				require.Error(t, kind.Fill(ended, box, spec), "a Fill that is cut off does not succeed")
			})
		}
	}
}

// contents returns the files under a folder on this machine, or nothing if the path is not one.
func contents(t *testing.T, folder string) map[string]string {
	files := map[string]string{}
	if filepath.IsAbs(folder) {
		require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			files[path] = string(content)
			return err
		}))
	}
	return files
}
