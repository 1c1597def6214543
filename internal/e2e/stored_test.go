package e2e

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/services/audit"
	"github.com/reins-dev/reins/services/runtime"
	"github.com/reins-dev/reins/services/supervise"
)

const storedAdvice = `This version cannot carry on from the data in internal/e2e/%s.
  - If that is "unreleased", and no release has the format that you changed, run "make stored-data" and commit the result.
  - If it is a release, users hold such data. Leave it and that release's migrations as they are, and write a new migration.`

func TestStoredDataOpensAndItsTurnsFinish(t *testing.T) {
	t.Parallel()
	folders, err := filepath.Glob(filepath.Join(storedData, "*", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(filepath.Dir(folder))+"/"+filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf(storedAdvice, folder)
				}
			})
			var facts storedFacts
			require.NoError(t, json.Unmarshal([]byte(contentOf(t, filepath.Join(folder, "facts.json"))), &facts))
			r := openStored(t, folder)
			carryOn(t, r, facts)
			r.checkPromises()
		})
	}
}

func openStored(t *testing.T, folder string) *reins {
	r := prepare(t, deployment.Options{})
	archive, err := zip.OpenReader(filepath.Join(folder, "data.zip"))
	require.NoError(t, err)
	defer archive.Close()
	require.NoError(t, os.Mkdir(r.Nodes[0].Data, 0o700))
	require.NoError(t, os.CopyFS(r.Nodes[0].Data, archive))
	if filepath.Base(folder) == "postgres" {
		conn, err := pgx.Connect(t.Context(), r.usePostgres())
		require.NoError(t, err)
		defer conn.Close(t.Context())
		// These lines are for psql, or for a newer PostgreSQL than Reins needs.
		dump := regexp.MustCompile(`(?m)^(\\(un)?restrict|SET transaction_timeout) .*$`).ReplaceAllString(contentOf(t, filepath.Join(folder, "dump.sql")), "")
		_, err = conn.Exec(t.Context(), dump)
		require.NoError(t, err)
	}
	r.Restart()
	return r
}

func carryOn(t *testing.T, r *reins, facts storedFacts) {
	ana, asker := r.As(facts.Decider), r.As(facts.Asker)
	r.As(facts.Revoked).Get("/v1/pending").Fails(fault.Unauthorized)
	asker.Get("/v1/audit/entries").Fails(fault.Forbidden)
	var waiting []string
	for _, item := range ana.Get("/v1/pending").OK().Items("items") {
		waiting = append(waiting, item.String("id"))
	}
	require.ElementsMatch(t, []string{facts.Read, facts.Remove, facts.Ask}, waiting)
	assert.Equal(t, storedEdit, ana.Get("/v1/pending/"+facts.Write).OK().JSON("resolution.input"))
	feed := ana.Feed("/v1/events?cursor=" + facts.FeedCursor)

	ana.Approve(facts.Read)
	assert.Equal(t, "pending.resolved", feed.Next().String("kind"))
	assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, turn{"writer", "été/1", facts.Writing, r.caller}.Ended().GetStatus())
	assert.Contains(t, string(ana.Get("/v1/pending/"+facts.Read+"/trace").OK().Body), `"once\n"`, "the file that the first step wrote")
	assert.NotEmpty(t, turn{"writer", "été/1", facts.Held, r.caller}.Parked())

	ana.Post("/v1/pending/"+facts.Remove+"/decision", `{"kind": "reject", "note": "No"}`).OK()
	assert.Equal(t, runtimev1.TurnStatus_TURN_STATUS_COMPLETED, turn{"cleaner", "s", facts.Cleaning, r.caller}.Ended().GetStatus())

	// It needs two approvers, and had one.
	assert.Equal(t, "pending", ana.Get("/v1/pending/"+facts.Ask).OK().String("status"))
	r.Approve(facts.Ask)
	assert.Equal(t, storedRefund, asker.Post("/v1/asks/"+facts.Ask+"/claim", "").OK().JSON("input"))
	asker.Post("/v1/asks/"+facts.Ask+"/result", `{"result": "refunded"}`).OK()

	key, old := "--key="+saved(t, facts.Key), "--checkpoint="+saved(t, facts.Checkpoint)
	now := "--checkpoint=" + saved(t, r.CLI("audit", "checkpoint", old).OK())
	for _, checkpoint := range []string{old, now} {
		r.verifyOffline(t, r.CLI("audit", "export", checkpoint).Stdout, key, checkpoint).OK()
	}
	assert.Contains(t, r.verifyOffline(t, facts.Receipt, key).OK(), "approve by ana")
	assert.Contains(t, r.verifyOffline(t, r.CLI("audit", "receipt", facts.Read, old).OK(), key, old).OK(), "approve by ana")
}

func TestANewerSchemaIsRefused(t *testing.T) {
	t.Parallel()
	for _, schema := range []sqldb.Schema{runtime.Schema(), supervise.Schema(), audit.Schema()} {
		sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
			db, err := sqldb.Open(t.Context(), at, schema)
			require.NoError(t, err)
			require.NoError(t, db.Write(t.Context(), func(tx sqldb.Tx) error {
				tx.Exec(`INSERT INTO migrations SELECT max(version) + 1 FROM migrations`)
				return nil
			}))
			require.NoError(t, db.Close())
			r := prepare(t, deployment.Options{})
			node := r.Nodes[0]
			node.Args = append(node.Args, "--data", at.Dir, "--postgres", at.Postgres)
			require.Error(t, r.Start())
			assert.Regexp(t, `the `+schema.Service+` database has format \d+, and this Reins knows only \d+: run a newer Reins`, node.Log())
		})
	}
}
