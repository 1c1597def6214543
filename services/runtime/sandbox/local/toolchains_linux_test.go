package local_test

import (
	"archive/zip"
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/testenv"
)

func TestToolchainsWork(t *testing.T) {
	for _, c := range []struct{ program, script string }{
		{"git", `git init -q . 2>/dev/null; echo a >a; git add a; git commit -qm works; git checkout -qb next; git log --format=%s`},
		{"bash", `[ "$(bash -lc 'echo $PATH' | tail -1)" = "$PATH" ]; bash -c "cat <(echo works)"`},
		{"tar", `mkdir d; echo works >d/f; ln -s f d/l; tar cf t d; rm -r d; tar xpf t; cp -a d e; cat e/l`},
		{"node", `node -e 'const s = require("http").createServer((_, r) => r.end("works")).listen(0, async () => {
			console.log(await (await fetch("http://localhost:" + s.address().port)).text()); process.exit() })'`},
		{"python3", `python3 -c 'import os, ssl, tempfile
tempfile.TemporaryFile()
near, far = os.openpty()
os.write(far, b"works")
print(os.read(near, 5).decode())'`},
	} {
		t.Run(c.program, func(t *testing.T) {
			testenv.Program(t, c.program, "your system's package manager")
			require.Equal(t, "works", succeed(t, open(t, newSpec(t)), script(c.script)))
		})
	}
}

// TestGoBuilds takes a module from the host's cache. It compiles no standard library, which would take many seconds.
func TestGoBuilds(t *testing.T) {
	testenv.Program(t, "go", "https://go.dev/dl")
	cache := tempDir(t)
	t.Setenv("GOMODCACHE", cache)
	versions := filepath.Join(cache, "cache", "download", "example.com", "dep", "@v")
	put(t, filepath.Join(versions, "v1.0.0.mod"), "module example.com/dep\n")
	put(t, filepath.Join(versions, "v1.0.0.info"), `{"Version":"v1.0.0"}`)
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	source, err := writer.Create("example.com/dep@v1.0.0/dep.go")
	require.NoError(t, err)
	_, err = source.Write([]byte("package dep\nconst A = 1\n"))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	put(t, filepath.Join(versions, "v1.0.0.zip"), archive.String())

	spec := newSpec(t)
	put(t, filepath.Join(spec.Workspace, "go.mod"), "module app\nrequire example.com/dep v1.0.0\n")
	put(t, filepath.Join(spec.Workspace, "app.go"), "package app\nimport \"example.com/dep\"\nconst B = dep.A\n")
	require.Contains(t, succeed(t, open(t, spec), script(`GOSUMDB=off go build -mod=mod -v`)), "example.com/dep\napp")
}
