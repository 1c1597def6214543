package audit

import (
	"testing"

	"github.com/stretchr/testify/require"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/auth"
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
		const cycles = 334_000
		s := newWorld(b).open(at)
		first := journaltest.Fill(b, s.db, project, cycles)
		for name, request := range map[string]*auditv1.ListEntriesRequest{
			"all": {}, "pending": {PendingId: first.GetId()}, "agent and kind": {Agent: "agent-1", Kind: "request.decided"},
			"absent kind": {Kind: "token"}, "actor and absent kind": {Actor: "ana", Kind: "token"}, "until": {Until: first.GetParkedAt()},
		} {
			b.Run(name, func(b *testing.B) {
				wanted, err := filterOf(auth.Principal{}, request)
				require.NoError(b, err)
				for b.Loop() {
					listed := 0
					require.NoError(b, s.walk(b.Context(), search{filter: wanted, tenant: "acme", upTo: 3 * cycles, backwards: true},
						func(*auditv1.Entry, int) bool { listed++; return listed <= 50 }))
				}
			})
		}
	})
}
