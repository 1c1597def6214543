package journal

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Keyed is the state of an agent or a session, with its key.
type Keyed[T any] struct {
	Key   Key
	State *T
}

func listKeyed[T any, P message[T]](ctx context.Context, j *Journal, query string, args ...any) ([]Keyed[T], error) {
	return sqldb.All(ctx, j.db, func(scan sqldb.Scan) (item Keyed[T], err error) {
		item.State, err = scanMessage[T, P](func(state ...any) error {
			return scan(&item.Key.Tenant, &item.Key.Agent, &item.Key.Session, state[0])
		})
		return item, err
	}, query, args...)
}

// Agents lists those of a tenant's agents that a caller sees, by name.
func (j *Journal) Agents(ctx context.Context, tenant string, sees func(string) bool, after string, most int) (seen []Keyed[runtimev1.AgentState], _ error) {
	for size := most; len(seen) < most; size *= 2 {
		agents, err := listKeyed[runtimev1.AgentState](ctx, j,
			`SELECT tenant, name, '', state FROM agents WHERE tenant = $1 AND name > $2 ORDER BY name LIMIT $3`, tenant, after, int64(size))
		for _, agent := range agents {
			if after = agent.Key.Agent; sees(after) && len(seen) < most {
				seen = append(seen, agent)
			}
		}
		if err != nil || len(agents) < size {
			return seen, err
		}
	}
	return seen, nil
}

// AllAgents lists every tenant's agents.
func (j *Journal) AllAgents(ctx context.Context) ([]Keyed[runtimev1.AgentState], error) {
	return listKeyed[runtimev1.AgentState](ctx, j, `SELECT tenant, name, '', state FROM agents ORDER BY tenant, name`)
}

const selectSessions = `SELECT tenant, agent, id, state FROM sessions `

// Sessions lists an agent's sessions by id.
func (j *Journal) Sessions(ctx context.Context, agent Key, after string, most int) ([]Keyed[runtimev1.SessionState], error) {
	return listKeyed[runtimev1.SessionState](ctx, j,
		selectSessions+`WHERE tenant = $1 AND agent = $2 AND id > $3 ORDER BY id LIMIT $4`, agent.Tenant, agent.Agent, after, int64(most))
}

// BusySessions lists an agent's sessions that have a turn.
func (j *Journal) BusySessions(ctx context.Context, agent Key) ([]Keyed[runtimev1.SessionState], error) {
	return listKeyed[runtimev1.SessionState](ctx, j, selectSessions+`WHERE tenant = $1 AND agent = $2 AND busy`, agent.Tenant, agent.Agent)
}

// RunningSessions lists every session whose turn has an owner.
func (j *Journal) RunningSessions(ctx context.Context) ([]Keyed[runtimev1.SessionState], error) {
	return listKeyed[runtimev1.SessionState](ctx, j, selectSessions+`WHERE owner <> ''`)
}

// Tokens lists a tenant's tokens by id.
func (j *Journal) Tokens(ctx context.Context, tenant, after string, most int) ([]*runtimev1.Token, error) {
	return sqldb.All(ctx, j.db, scanMessage[runtimev1.Token],
		`SELECT token FROM tokens WHERE tenant = $1 AND id > $2 ORDER BY id LIMIT $3`, tenant, after, int64(most))
}

// Running is how many of a tenant's turns one replica must run now.
type Running struct {
	Replica, Tenant string
	Turns           int64
}

// CountRunning counts the turns of every replica and tenant that has any.
func (j *Journal) CountRunning(ctx context.Context) ([]Running, error) {
	return sqldb.All(ctx, j.db, func(scan sqldb.Scan) (r Running, err error) {
		err = scan(&r.Replica, &r.Tenant, &r.Turns)
		return r, err
	}, `SELECT owner, tenant, COUNT(*) FROM sessions WHERE owner <> '' GROUP BY owner, tenant`)
}
