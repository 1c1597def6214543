package local_test

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func TestAPageOfALargeFolderLooksOnlyAtItsOwnFiles(t *testing.T) {
	const count = 500
	spec := newSpec(t)
	spec.Unconfined = true
	for i := range count {
		put(t, filepath.Join(spec.Workspace, fmt.Sprintf("%03d", i)), "")
	}
	require.NoError(t, unix.Mkfifo(filepath.Join(spec.Workspace, "pipe"), 0o600))
	lister := open(t, spec).(sandbox.Lister)
	// Reading a name allocates once, and looking at its file several times.
	require.Less(t, testing.AllocsPerRun(3, func() {
		page, err := lister.ListFiles(t.Context(), ".", "099", 2)
		require.NoError(t, err)
		require.Len(t, page, 2)
		require.Equal(t, "100", page[0].Name)
	}), float64(2*count))
	_, err := lister.ListFiles(t.Context(), "pipe", "", 2)
	require.ErrorIs(t, err, unix.ENOTDIR)
}

func TestReadAndWrite(t *testing.T) {
	spec := newSpec(t)
	spec.Unconfined = true // the only kind that may have a hidden folder inside
	in := func(name string) string { return filepath.Join(spec.Workspace, name) }
	spec.Hidden = append(spec.Hidden, filepath.Dir(put(t, in("data/token"), "secret")))
	box, ctx := open(t, spec), t.Context()

	require.NoError(t, box.WriteFile(ctx, "a/b/file", []byte("a longer text")))
	require.NoError(t, box.WriteFile(ctx, in("a/b/file"), []byte("text")))
	require.NoError(t, os.Symlink(in("a/b"), in("inside")))
	for _, path := range []string{"a/b/file", in("a/b/file"), "inside/file", "inside/../b/file"} {
		for _, limit := range []int64{4, math.MaxInt64} {
			content, err := box.ReadFile(ctx, path, limit)
			require.NoError(t, err)
			require.Equal(t, "text", string(content))
		}
	}
	_, err := box.ReadFile(ctx, "a/b/file", 3)
	require.EqualError(t, err, "read a/b/file: larger than the limit of 3 bytes")
	_, err = box.ReadFile(ctx, "absent", 3)
	require.ErrorIs(t, err, fs.ErrNotExist)

	outside := put(t, filepath.Join(tempDir(t), "secret"), "secret")
	relative, err := filepath.Rel(spec.Workspace, outside)
	require.NoError(t, err)
	require.NoError(t, os.Symlink(outside, in("out")))
	require.NoError(t, os.Symlink(outside+".new", in("dangling")))
	require.NoError(t, os.Symlink("data", in("alias")))
	for _, path := range []string{outside, relative, "out", "dangling", "data/token", "alias/token"} {
		_, err := box.ReadFile(ctx, path, 100)
		require.ErrorIs(t, err, fs.ErrPermission, path)
		require.ErrorIs(t, box.WriteFile(ctx, path, nil), fs.ErrPermission, path)
	}

	require.NoError(t, unix.Mkfifo(in("fifo"), 0o600))
	require.NoError(t, os.Symlink("loop", in("loop")))
	for _, path := range []string{"fifo", "a", "", "loop", "nul\x00"} {
		_, err := box.ReadFile(ctx, path, 100)
		require.Error(t, err, path)
		require.Error(t, box.WriteFile(ctx, path, nil), path)
	}
}

func BenchmarkReadFile(b *testing.B) {
	spec := newSpec(b)
	box := open(b, spec)
	put(b, filepath.Join(spec.Workspace, "file"), "text")
	for b.Loop() {
		if _, err := box.ReadFile(b.Context(), "file", 100); err != nil {
			b.Fatal(err)
		}
		box.Notices()
	}
}
