//go:build unix

package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/datadir"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/services/runtime"
)

// folder returns a data folder with empty databases, and an agent's workspace in it.
func folder(t *testing.T) (dir datadir.Dir, workspace string) {
	dir = datadir.Dir(t.TempDir())
	require.NoError(t, checkFormats(t.Context(), sqldb.Location{Dir: string(dir)}))
	require.NoError(t, dir.Write(runtime.ReplicaFile, "r_1"))
	workspace = dir.Path("agents", "j_1", "i_1", "workspace")
	require.NoError(t, os.MkdirAll(workspace, 0o700))
	return dir, workspace
}

func put(t *testing.T, path, content string, mode fs.FileMode) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), mode))
}

func save(t *testing.T, dir datadir.Dir) (file string, warnings map[string]string) {
	file, warnings = filepath.Join(t.TempDir(), "backup"), map[string]string{}
	_, err := Save(t.Context(), dir, file, func(path, problem string) { warnings[filepath.Base(path)] = problem })
	require.NoError(t, err)
	return file, warnings
}

func restore(t *testing.T, file string) datadir.Dir {
	dir := datadir.Dir(filepath.Join(t.TempDir(), "data"))
	t.Cleanup(func() { assert.NoError(t, removeAll(string(dir))) })
	_, err := Restore(t.Context(), file, dir, false)
	require.NoError(t, err)
	return dir
}

// tree describes everything in the agents' folder that holds data.
func tree(t *testing.T, dir datadir.Dir) map[string][]any {
	all := map[string][]any{}
	require.NoError(t, filepath.WalkDir(dir.Path("agents"), func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		name := strings.TrimPrefix(path, string(dir))
		if target, err := os.Readlink(path); err == nil {
			all[name] = []any{target}
		} else if info.IsDir() {
			all[name] = []any{info.Mode(), info.ModTime()}
		} else if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			require.NoError(t, err)
			all[name] = []any{info.Mode(), info.ModTime(), string(content), info.Sys().(*syscall.Stat_t).Nlink}
		}
		return nil
	}))
	return all
}

func unzipped(t *testing.T, file string) []byte {
	content, err := os.ReadFile(file)
	require.NoError(t, err)
	reader, err := gzip.NewReader(bytes.NewReader(content))
	require.NoError(t, err)
	content, err = io.ReadAll(reader)
	require.NoError(t, err)
	return content
}

func TestAgentsFilesComeBackAsTheyWere(t *testing.T) {
	dir, workspace := folder(t)
	t.Cleanup(func() { assert.NoError(t, removeAll(workspace)) })
	outside := filepath.Join(t.TempDir(), "private")
	put(t, outside, "not the agent's", 0o600)
	for name, mode := range map[string]fs.FileMode{"run.sh": 0o755, "cache/mod/a.go": 0o444, "line\nbreak 名前": 0o600, strings.Repeat("n", 255): 0o640} {
		put(t, filepath.Join(workspace, name), "content of "+name, mode)
	}
	put(t, filepath.Join(workspace, "empty"), "", 0o600)
	require.NoError(t, os.Chmod(filepath.Join(workspace, "cache/mod"), 0o555))
	for name, target := range map[string]string{"file": outside, "folder": filepath.Dir(outside), "loop": "loop", "up": "../../../../runtime.db"} {
		require.NoError(t, os.Symlink(target, filepath.Join(workspace, name)))
	}
	require.NoError(t, os.Link(filepath.Join(workspace, "run.sh"), filepath.Join(workspace, "twin")))
	require.NoError(t, syscall.Mkfifo(filepath.Join(workspace, "fifo"), 0o600))
	t.Chdir(workspace) // A socket's path must be short.
	socket, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	require.NoError(t, err)
	defer syscall.Close(socket)
	require.NoError(t, syscall.Bind(socket, &syscall.SockaddrUnix{Name: "socket"}))

	file, warnings := save(t, dir)
	assert.Empty(t, warnings)
	info, err := os.Stat(file)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
	assert.NotContains(t, string(unzipped(t, file)), "not the agent's")
	restored := restore(t, file)
	assert.Equal(t, tree(t, dir), tree(t, restored))
	replica, err := restored.Read(runtime.ReplicaFile)
	require.NoError(t, err)
	assert.Equal(t, "r_1", replica)
}

func TestWhatWouldSwampABackupIsLeftOutAndNamed(t *testing.T) {
	dir, workspace := folder(t)
	put(t, filepath.Join(workspace, "hollow"), "x", 0o600)
	require.NoError(t, os.Truncate(filepath.Join(workspace, "hollow"), 1<<40))
	put(t, filepath.Join(workspace, strings.Repeat("d/", maxDepth+5), "deep"), "x", 0o600)
	put(t, filepath.Join(workspace, "kept"), "x", 0o600)

	file, warnings := save(t, dir)
	assert.Len(t, warnings, 2)
	assert.Contains(t, warnings["hollow"], "holes")
	assert.Contains(t, warnings["d"], "deep")
	assert.FileExists(t, restore(t, file).Path("agents/j_1/i_1/workspace/kept"))
}

func TestAWorkspaceThatChangesMeanwhileNeitherBlocksNorLeaks(t *testing.T) {
	dir, workspace := folder(t)
	put(t, dir.Path("agents/j_1/i_2/workspace/secret"), "another agent's", 0o600)
	busy, stop := context.WithCancel(t.Context())
	var agent sync.WaitGroup
	defer agent.Wait()
	defer stop()
	agent.Go(func() {
		path := filepath.Join(workspace, "restless")
		for random := rand.New(rand.NewPCG(1, 2)); busy.Err() == nil; _ = os.RemoveAll(path) {
			switch random.IntN(5) {
			case 0:
				_ = os.Mkdir(path, 0o700)
			case 1:
				_ = os.Symlink("../../i_2/workspace", path)
			case 2:
				_ = os.Symlink("../../i_2/workspace/secret", path)
			case 3:
				_ = syscall.Mkfifo(path, 0o600)
			default:
				_ = os.WriteFile(path, make([]byte, 1<<16), 0o600)
				_ = os.Truncate(path, 1)
			}
		}
	})
	agents, err := os.OpenRoot(dir.Path("agents"))
	require.NoError(t, err)
	defer agents.Close()
	for range 2000 {
		var archive bytes.Buffer
		p := &packer{ctx: t.Context(), archive: tar.NewWriter(&archive), warn: func(string, string) {}, linked: map[inode]string{}}
		require.NoError(t, p.addFolder(agents, "agents"))
		require.Equal(t, 1, bytes.Count(archive.Bytes(), []byte("another agent's")))
	}
}

// writerFunc lets a test act in the middle of a backup.
type writerFunc func([]byte) (int, error)

func (w writerFunc) Write(data []byte) (int, error) { return w(data) }

func TestAFileThatChangesIsReadAgainAndThenReported(t *testing.T) {
	for changes, wantWarning := range map[int]bool{1: false, attempts: true} {
		workspace, into := t.TempDir(), t.TempDir()
		log := filepath.Join(workspace, "log")
		put(t, log, strings.Repeat("x", 100), 0o600)
		var archive bytes.Buffer
		warned, size := false, int64(100)
		p := &packer{ctx: t.Context(), warn: func(string, string) { warned = true }, archive: tar.NewWriter(writerFunc(func(data []byte) (int, error) {
			if bytes.HasPrefix(data, []byte("agents/log\x00")) && changes > 0 {
				changes, size = changes-1, size-10
				require.NoError(t, os.Truncate(log, size))
			}
			return archive.Write(data)
		}))}
		from, err := os.OpenRoot(workspace)
		require.NoError(t, err)
		defer from.Close()
		require.NoError(t, p.addFolder(from, "agents"))
		require.NoError(t, p.archive.Close())
		require.Equal(t, wantWarning, warned)
		if warned {
			continue
		}
		to, err := os.OpenRoot(into)
		require.NoError(t, err)
		defer to.Close()
		u, entries := &unpacker{root: to, kinds: map[string]byte{}}, tar.NewReader(&archive)
		for header, err := entries.Next(); err == nil; header, err = entries.Next() {
			require.NoError(t, u.add(header, entries))
		}
		content, err := to.ReadFile("agents/log")
		require.NoError(t, err)
		assert.Equal(t, strings.Repeat("x", 90), string(content))
	}
}

func TestARefusedBackupLeavesNothing(t *testing.T) {
	dir, workspace := folder(t)
	out := t.TempDir()
	put(t, filepath.Join(out, "earlier"), "an earlier backup", 0o600)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	fails := func(ctx context.Context, dir datadir.Dir, file, message string) {
		_, err := Save(ctx, dir, file, nil)
		assert.ErrorContains(t, err, message)
	}
	fails(t.Context(), dir, filepath.Join(out, "earlier"), "exists")
	fails(t.Context(), dir, filepath.Join(out, "absent", "new"), "the folder of")
	fails(t.Context(), dir, filepath.Join(workspace, "new"), "among the agents' files")
	fails(t.Context(), datadir.Dir(t.TempDir()), filepath.Join(out, "new"), "pg_dump")
	fails(cancelled, dir, filepath.Join(out, "new"), "canceled")
	assert.ErrorContains(t, publish(dir.Path(runtime.ReplicaFile), filepath.Join(out, "earlier")), "exists")

	left, err := contents(datadir.Dir(out))
	require.NoError(t, err)
	require.Equal(t, []string{filepath.Join(out, "earlier")}, left)
	content, err := os.ReadFile(left[0])
	require.NoError(t, err)
	assert.Equal(t, "an earlier backup", string(content))
}
