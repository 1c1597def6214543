package supervise

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
)

func BenchmarkProjectACycle(b *testing.B) {
	journaltest.Stores(b, func(b *testing.B, at sqldb.Location) {
		journaltest.Project(b, newWorld(b).open(at).db, project)
	})
}

func BenchmarkListAmongMany(b *testing.B) {
	journaltest.Stores(b, func(b *testing.B, at sqldb.Location) {
		w := newWorld(b)
		s := w.open(at)
		first := journaltest.Fill(b, s.db, project, 1_000_000)
		for _, wanted := range []selection{
			{}, {agents: []string{"agent-1"}}, {agents: []string{"none"}}, {agents: []string{"agent-1"}, session: first.GetSession()},
			{source: "none"}, {agents: []string{"agent-1"}, source: "none"}, {idPrefix: first.GetId()[:14]}, {idPrefix: "p"},
		} {
			b.Run(fmt.Sprint(wanted.agents, wanted.session, wanted.source, wanted.idPrefix), func(b *testing.B) {
				wanted.tenant, wanted.before, wanted.limit = "acme", 1<<40, 50
				wanted.statuses = []supervisev1.PendingStatus{pending, answered, retired}
				if wanted.agents == nil {
					wanted.agents = []string{""}
				}
				for b.Loop() {
					rows, err := s.find(b.Context(), wanted)
					require.NoError(b, err)
					_, err = s.load(b.Context(), "acme", rows)
					require.NoError(b, err)
				}
			})
		}
	})
}
