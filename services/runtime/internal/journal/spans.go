package journal

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// spanSize is how many positions make a span. The journal notes which spans hold entries of an agent, which costs a
// busy agent one row for that many entries, where an index would cost one for each.
const spanSize = 256

// openSpan holds the agents that the writer has noted in the latest span.
type openSpan struct {
	number int64
	agents map[Key]bool
}

func (b *batch) noteSpan(agent Key, position int64) {
	span := &b.journal.span
	if span.agents == nil || span.number != position/spanSize {
		*span = openSpan{position / spanSize, map[Key]bool{}}
	}
	if agent.Agent != "" && !span.agents[agent] {
		span.agents[agent] = true
		b.sql.Exec(`INSERT INTO agent_spans VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, agent.Tenant, agent.Agent, span.number)
	}
}

// AgentAfter is After, but leaves out the spans that hold nothing of an agent's. Others' entries come among its own.
func (j *Journal) AgentAfter(ctx context.Context, agent Key, position int64) ([]*runtimev1.Entry, error) {
	var span int64
	found, err := sqldb.One(ctx, j.db, []any{&span}, `SELECT span FROM agent_spans WHERE tenant = $1 AND agent = $2 AND span >= $3 ORDER BY span LIMIT 1`,
		agent.Tenant, agent.Agent, (position+1)/spanSize)
	if !found || err != nil {
		return nil, err
	}
	return j.run(ctx, `SELECT body FROM entries WHERE position BETWEEN $1 AND $2 ORDER BY position`, max(position+1, span*spanSize), (span+1)*spanSize-1)
}
