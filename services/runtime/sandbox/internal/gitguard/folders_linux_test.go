package gitguard

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAScanListsOnlyTheFoldersThatChanged(t *testing.T) {
	root := t.TempDir()
	if (stamps{}).of(root) == (stamp{}) {
		t.Skip("this file system's times of change are not relied on")
	}
	const count = 50
	for i := range count {
		require.NoError(t, os.MkdirAll(filepath.Join(root, fmt.Sprint(i), "inner"), 0o700))
	}
	top, later := &folder{path: root}, time.Now().Add(time.Hour)
	scanWorkspace(top, time.Unix(0, stamps{}.of(filepath.Join(root, "0")).changed))
	require.Equal(t, 2*count+1, scanWorkspace(top, later).listed, "a folder that has just changed may change again within the same tick")
	require.Zero(t, scanWorkspace(top, later).listed)

	// A repository appears deep down, and its folder gets its old time of modification back.
	inner := filepath.Join(root, "7", "inner")
	before, err := os.Stat(inner)
	require.NoError(t, err)
	stamped, config := stamps{}.of(inner), filepath.Join(inner, ".git", "config")
	require.NoError(t, os.Mkdir(filepath.Dir(config), 0o700))
	require.NoError(t, os.WriteFile(config, []byte("first"), 0o600))
	require.Eventually(t, func() bool {
		return os.Chtimes(inner, before.ModTime(), before.ModTime()) == nil && stamps{}.of(inner) != stamped
	}, time.Minute, time.Millisecond)
	found := scanWorkspace(top, later)
	require.Equal(t, "first", found.files[config].Content)
	require.Equal(t, 3, found.listed, "the folder, .git and its hooks")

	// Writing to a file changes no folder.
	require.NoError(t, os.WriteFile(config, []byte("second"), 0o600))
	require.Equal(t, "second", scanWorkspace(top, later).files[config].Content)

	// Another tree takes the place of one that is known.
	require.NoError(t, os.RemoveAll(filepath.Join(root, "8")))
	require.NoError(t, os.Rename(filepath.Join(root, "7"), filepath.Join(root, "8")))
	require.Equal(t, "second", scanWorkspace(top, later).files[filepath.Join(root, "8", "inner", ".git", "config")].Content)
}
