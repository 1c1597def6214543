package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/testenv/deployment"
	"github.com/reins-dev/reins/services/audit"
)

// On SQLite the audit service shares its process, so it is stopped by holding its database's write lock.
func TestAgentsGoOnWhileTheEmbeddedAuditLogIsStuck(t *testing.T) {
	t.Parallel()
	r := startWith(t, deployment.Options{})
	t.Cleanup(r.checkPromises)
	r.scripted("asker", `{tool: ask_user, input: {question: "Go on?"}}`)
	db, err := sqldb.Open(t.Context(), sqldb.Location{Dir: r.Nodes[0].Data}, audit.Schema())
	require.NoError(t, err)

	const turns = 20
	require.NoError(t, db.Write(t.Context(), func(sqldb.Tx) error {
		for i := range turns {
			turn := r.Submit("asker", fmt.Sprint("s", i), "go")
			r.Approve(turn.Parked())
			require.Equal(t, completed, turn.Ended().Status)
		}
		r.Kill()
		return nil
	}))
	require.NoError(t, db.Close())
	r.Restart()
	for _, kind := range []string{"request.created", "request.decided", "execution.finished"} {
		require.Len(t, r.audited("kind="+kind), turns, kind)
	}
}
