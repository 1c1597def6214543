//go:build unix

package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/sqldb"
)

// refused checks that restoring some bytes fails, and leaves not even the folders that it made.
func refused(t *testing.T, content []byte, message string) {
	t.Helper()
	file, parent := filepath.Join(t.TempDir(), "backup"), t.TempDir()
	require.NoError(t, os.WriteFile(file, content, 0o600))
	_, err := Restore(t.Context(), file, datadir.Dir(filepath.Join(parent, "new", "data")), false)
	assert.ErrorContains(t, err, message)
	left, err := os.ReadDir(parent)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestACutOrDamagedBackupIsRefused(t *testing.T) {
	dir, workspace := folder(t)
	put(t, filepath.Join(workspace, "notes"), "notes", 0o600)
	file, _ := save(t, dir)
	whole, err := os.ReadFile(file)
	require.NoError(t, err)

	const message, gzipHeader = "cut short, damaged or not a backup", 10
	random := rand.New(rand.NewPCG(3, 4))
	for _, length := range []int{0, 5, len(whole) / 2, len(whole) - 9, len(whole) - 1} {
		refused(t, whole[:length], message)
	}
	for _, at := range []int{0, len(whole) - 1, len(whole) - 6, gzipHeader + random.IntN(100), len(whole) / 3, len(whole) / 2} {
		flipped := slices.Clone(whole)
		flipped[at] ^= 0xff
		refused(t, flipped, message)
	}
	refused(t, append(slices.Clone(whole), "and then something else"...), message)
}

// repacked returns a backup without one entry, and with some more.
func repacked(t *testing.T, file, without string, more ...tar.Header) []byte {
	var out bytes.Buffer
	compressed := gzip.NewWriter(&out)
	from, to := tar.NewReader(bytes.NewReader(unzipped(t, file))), tar.NewWriter(compressed)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		if header.Name != without {
			require.NoError(t, to.WriteHeader(header))
			_, err := io.Copy(to, from)
			require.NoError(t, err)
		}
	}
	for _, header := range more {
		require.NoError(t, to.WriteHeader(&header))
	}
	require.NoError(t, to.Close())
	require.NoError(t, compressed.Close())
	return out.Bytes()
}

func TestAnArchiveThatReinsDidNotWriteIsRefused(t *testing.T) {
	dir, _ := folder(t)
	file, _ := save(t, dir)
	outside := t.TempDir()
	refused(t, repacked(t, file, "audit.db"), "it lacks audit.db")
	refused(t, repacked(t, file, manifestFile), "does not begin with")
	for _, more := range [][]tar.Header{
		{{Name: "../escaped"}},
		{{Name: filepath.Join(outside, "escaped")}},
		{{Name: "agents/../server.json"}},
		{{Name: "runtime.db-wal"}},
		{{Name: "admin.token", Typeflag: tar.TypeSymlink, Linkname: outside}},
		{{Name: "agents/link", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "agents/link/escaped"}},
		{{Name: "agents/link", Typeflag: tar.TypeSymlink, Linkname: "../runtime.db"}, {Name: "agents/link"}},
		{{Name: "agents/journal", Typeflag: tar.TypeLink, Linkname: "runtime.db"}},
		{{Name: "agents/fifo", Typeflag: tar.TypeFifo}},
	} {
		refused(t, repacked(t, file, "", more...), more[len(more)-1].Name)
	}
	left, err := os.ReadDir(outside)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestABackupOfANewerReinsIsRefused(t *testing.T) {
	dir, _ := folder(t)
	db, err := sqldb.Open(t.Context(), sqldb.Location{Dir: string(dir)}, schemas()[1])
	require.NoError(t, err)
	require.NoError(t, db.Write(t.Context(), func(tx sqldb.Tx) error { tx.Exec(`INSERT INTO migrations VALUES (1000)`); return nil }))
	require.NoError(t, db.Close())
	file, _ := save(t, dir)
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	refused(t, content, "run a newer Reins")
}

func TestOnlyAnEmptyFolderIsFilled(t *testing.T) {
	dir, _ := folder(t)
	file, _ := save(t, dir)
	used := datadir.Dir(t.TempDir())
	put(t, used.Path("mine"), "mine", 0o600)
	_, err := Restore(t.Context(), file, used, false)
	assert.ErrorContains(t, err, "not empty")
	left, err := os.ReadDir(string(used))
	require.NoError(t, err)
	assert.Len(t, left, 1)

	volume := datadir.Dir(t.TempDir())
	require.NoError(t, os.Mkdir(volume.Path("lost+found"), 0o700))
	_, err = Restore(t.Context(), file, volume, false)
	require.NoError(t, err)
	assert.NoError(t, checkEmbedded(volume))
}
