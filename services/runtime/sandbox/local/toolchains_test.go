package local_test

import (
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
