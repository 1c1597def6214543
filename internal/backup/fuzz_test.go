//go:build unix

package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// archiveOf makes an archive from lines of "TYPE NAME TEXT", since tar's checksums would stop a fuzzer. TEXT is a
// file's content or a link's target. It also returns what the entries say, the last of a name counting.
func archiveOf(t *testing.T, listing string) (archive []byte, want map[string]string) {
	var out bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	entries, want := tar.NewWriter(compressed), map[string]string{}
	for line := range strings.SplitSeq("0 "+manifestFile+` {"format":1}`+"\n0 "+strings.Join(required(), "\n0 ")+"\n"+listing, "\n") {
		kind, rest, _ := strings.Cut(line, " ")
		name, text, _ := strings.Cut(rest, " ")
		if len(kind) != 1 {
			continue
		}
		header, says := &tar.Header{Typeflag: kind[0], Name: name, Mode: 0o700, Linkname: text}, "link to "+text
		switch header.Typeflag {
		case tar.TypeReg, 0:
			header.Size, header.Linkname, says = int64(len(text)), "", "file of "+text
		case tar.TypeLink:
			says = want[text]
		case tar.TypeDir:
			says = "folder"
		}
		if entries.WriteHeader(header) != nil {
			t.Skip("tar cannot hold it")
		}
		_, _ = entries.Write([]byte(text)[:header.Size])
		want[strings.TrimSuffix(name, "/")] = says
	}
	if entries.Close() != nil || compressed.Close() != nil {
		t.Skip("tar cannot hold it")
	}
	delete(want, manifestFile)
	return out.Bytes(), want
}

func holdings(t *testing.T, dir string) map[string]string {
	found := map[string]string{}
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name, inside := strings.CutPrefix(path, dir+"/")
		switch {
		case err != nil || !inside:
		case entry.IsDir():
			found[name] = "folder"
		case entry.Type() == fs.ModeSymlink:
			target, _ := os.Readlink(path)
			found[name] = "link to " + target
		default:
			content, _ := os.ReadFile(path)
			found[name] = "file of " + string(content)
		}
		return err
	}))
	return found
}

func FuzzAnArchiveIsRefusedOrUnpackedExactlyAndInPlace(f *testing.F) {
	const sound = "5 agents/\n5 agents/a\n0 agents/a/f one\n1 agents/a/h agents/a/f\n0 agents/a/f two\n2 agents/l ../../beside"
	f.Add(sound, uint16(0), byte(0))
	f.Add(sound, uint16(9000), byte(1))
	f.Add(sound+"\n0 agents/l changed", uint16(0), byte(0))
	f.Add("0 ../beside changed", uint16(0), byte(0))
	f.Fuzz(func(t *testing.T, listing string, at uint16, flip byte) {
		// Should the check ever fail, it must fail inside the test's own folder.
		if len(listing) > 1000 || strings.Count(listing, "..") > 2 || strings.Contains(listing, " /") {
			return
		}
		archive, want := archiveOf(t, listing)
		archive[int(at)%len(archive)] ^= flip
		parent := filepath.Join(t.TempDir(), "parent")
		into := filepath.Join(parent, "into")
		require.NoError(t, os.MkdirAll(into, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(parent, "beside"), []byte("mine"), 0o600))

		_, err := unpack(t.Context(), bytes.NewReader(archive), into)
		if listing == sound && flip == 0 {
			require.NoError(t, err)
		}
		if err == nil {
			require.Equal(t, want, holdings(t, into))
		}
		require.NoError(t, os.RemoveAll(into))
		require.Equal(t, map[string]string{"parent": "folder", "parent/beside": "file of mine"}, holdings(t, filepath.Dir(parent)))
	})
}
