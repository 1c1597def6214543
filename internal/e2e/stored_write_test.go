package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

const (
	// storedData has a folder for each release, and in that one for each store.
	storedData   = "testdata/stored"
	storedEdit   = `{"command":"echo once >> notes"}`
	storedRefund = `{"order":9007199254740993,"amount":1.10}`
)

// storedFacts is what users kept outside the server. Its tokens and keys are of a server that only tests ever run.
type storedFacts struct {
	Decider, Asker, Revoked string
	// Turns.
	Writing, Held, Cleaning string
	// Pending actions. Only Write is decided.
	Write, Read, Remove, Ask string

	FeedCursor, Key, Checkpoint, Receipt string
}

// usePostgres gives a single process a new database, and returns its URL.
func (r *reins) usePostgres() string {
	url := sqltest.Postgres(r.t).Postgres
	r.Nodes[0].Args = append(r.Nodes[0].Args, "--postgres", url)
	return url
}

func TestWriteStoredData(t *testing.T) {
	if os.Getenv("REINS_WRITE_STORED") == "" {
		t.Skip("make stored-data runs this")
	}
	for _, store := range []string{"sqlite", "postgres"} {
		r, files := prepare(t, deployment.Options{}), map[string][]byte{}
		var database string
		if store == "postgres" {
			database = r.usePostgres()
		}
		r.Restart()
		facts, err := json.MarshalIndent(leaveWorkUnfinished(r), "", "  ")
		require.NoError(t, err)
		require.NoError(t, r.Stop())

		data := os.DirFS(r.Nodes[0].Data)
		require.NoError(t, fs.WalkDir(data, ".", func(path string, _ fs.DirEntry, err error) error {
			content, _ := fs.ReadFile(data, path) // A folder has none.
			requirePortable(r, path, content)
			return err
		}))
		var archive bytes.Buffer
		zipped := zip.NewWriter(&archive)
		require.NoError(t, zipped.AddFS(data))
		require.NoError(t, zipped.Close())
		files["data.zip"], files["facts.json"] = archive.Bytes(), append(facts, '\n')
		if database != "" {
			files["dump.sql"] = dumpOf(t, database)
		}

		folder := filepath.Join(storedData, "unreleased", store)
		require.NoError(t, os.MkdirAll(folder, 0o755))
		for name, content := range files {
			requirePortable(r, name, content)
			require.NoError(t, os.WriteFile(filepath.Join(folder, name), content, 0o644))
		}
	}
}

// leaveWorkUnfinished gives nothing a time limit, so that the data is good at any later date.
func leaveWorkUnfinished(r *reins) (facts storedFacts) {
	ana, asker, gone := r.NewToken("ana", "decide"), r.NewToken("billing", "ask"), r.NewToken("gone", "read")
	facts.Decider, facts.Asker, facts.Revoked = ana.Token, asker.Token, gone.Token
	r.Post("/v1/tokens/"+gone.TokenID+"/revoke", "{}").OK()
	// Without isolation they run on any system.
	for agent, steps := range map[string]string{
		"writer":  "{tool: shell, input: {command: echo draft >> notes}}, {tool: shell, input: {command: cat notes}}",
		"cleaner": "{tool: shell, input: {command: rm notes}}",
	} {
		r.Apply("name: " + agent + "\nsandbox: {isolation: none}\nharness: {kind: native, model: {provider: scripted, script: [" + steps + ", {text: done}]}}")
	}

	writing := r.Submit("writer", "été/1", "Write it down")
	facts.Writing, facts.Write = writing.ID, writing.Parked()
	ana.Post("/v1/pending/"+facts.Write+"/decision", `{"kind": "approve", "input": `+storedEdit+`}`).OK()
	facts.Read, facts.Held = writing.Parked(), r.Submit("writer", "été/1", "And again").ID
	cleaning := r.Submit("cleaner", "s", "Clean up")
	facts.Cleaning, facts.Remove = cleaning.ID, cleaning.Parked()
	facts.Ask = asker.Post("/v1/asks", `{"agent": "billing", "prompt": "Refund?", "quorum": 2, "action": {"tool": "refund", "input": `+storedRefund+`}}`).OK().String("id")
	ana.Approve(facts.Ask)

	facts.FeedCursor = ana.Get("/v1/pending").OK().String("feedCursor")
	facts.Key, facts.Checkpoint = r.CLI("audit", "key").OK(), r.CLI("audit", "checkpoint").OK()
	facts.Receipt = r.CLI("audit", "receipt", facts.Write).OK()
	return facts
}

func dumpOf(t *testing.T, database string) []byte {
	program := "pg_dump"
	if server, err := exec.LookPath("initdb"); err == nil {
		server, err = filepath.EvalSymlinks(server)
		require.NoError(t, err)
		program = filepath.Join(filepath.Dir(server), program) // It must be as new as the server.
	}
	return []byte(run(t, exec.CommandContext(t.Context(), program, "--inserts", "--no-owner", "--no-privileges", database)).OK() + "\n")
}

func requirePortable(r *reins, name string, content []byte) {
	for _, path := range []string{r.Yard.Dir, testenv.Root(), os.Getenv("PATH")} {
		found := bytes.Contains(content, []byte(path)) || bytes.Contains(content, []byte(hex.EncodeToString([]byte(path))))
		require.False(r.t, found, "%s holds %s", name, path)
	}
}
