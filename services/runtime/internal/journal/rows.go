package journal

import (
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// load asks for the rows that a write needs, so that the whole batch's come in one round trip.
func (b *batch) load(w *write) {
	key, agentKey := w.key, w.key.OfAgent()
	if _, asked := b.agents[agentKey]; !asked && key.Agent != "" {
		agent, cached := b.journal.agents.Get(agentKey)
		if b.agents[agentKey] = agent; !cached {
			b.sql.Later(func(scan sqldb.Scan) (err error) {
				b.agents[agentKey], err = scanMessage[runtimev1.AgentState](scan)
				return err
			}, selectAgent, key.Tenant, key.Agent)
		}
	}
	if _, asked := b.sessions[key]; !asked && key.Session != "" {
		session, cached := b.journal.sessions.Get(key)
		if b.sessions[key] = session; !cached {
			b.sessions[key] = &runtimev1.SessionState{}
			b.sql.Later(func(scan sqldb.Scan) (err error) {
				b.sessions[key], err = scanMessage[runtimev1.SessionState](scan)
				return err
			}, selectSession, key.Tenant, key.Agent, key.Session)
		}
	}
}

func (b *batch) storeSession(key Key) error {
	session := b.sessions[key]
	state, err := proto.Marshal(session)
	b.sql.Exec(`INSERT INTO sessions VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (tenant, agent, id) DO UPDATE SET owner = excluded.owner, busy = excluded.busy, state = excluded.state`,
		key.Tenant, key.Agent, key.Session, Owner(session), session.Turn != nil, state)
	return err
}

// index keeps the look-up tables in step with an entry's events.
func (b *batch) index(tx *Tx) {
	tenant, session, position := tx.Key.Tenant, tx.Session.GetFirst(), tx.Position
	b.noteSpan(tx.Key.OfAgent(), position)
	for _, event := range tx.events {
		switch e := event.Kind.(type) {
		case *runtimev1.Event_TurnSubmitted:
			id := e.TurnSubmitted.TurnId
			b.sql.Exec(`INSERT INTO turns VALUES ($1, $2, $3, 0, $4)`, session, id, position, tx.Session.Turn.GetId() != id)
		case *runtimev1.Event_TurnStarted:
			if e.TurnStarted.Submitted != position {
				b.sql.Exec(`UPDATE turns SET held = FALSE WHERE session = $1 AND id = $2`, session, e.TurnStarted.TurnId)
			}
		case *runtimev1.Event_TurnEnded:
			b.sql.Exec(`UPDATE turns SET held = FALSE, ended = $3 WHERE session = $1 AND id = $2`, session, e.TurnEnded.TurnId, position)
		case *runtimev1.Event_Parked:
			var openIn int64
			if e.Parked.Asker != "" {
				openIn = session
			}
			b.sql.Exec(`INSERT INTO pendings VALUES ($1, $2, $3, 0, 0, 0, $4, 0, $5)`, tenant, e.Parked.Pending.Id, position, openIn, Due(event))
		case *runtimev1.Event_Advanced:
			b.sql.Exec(`UPDATE pendings SET advanced = $3, due = $4 WHERE tenant = $1 AND id = $2`, tenant, e.Advanced.PendingId, position, Due(event))
		case *runtimev1.Event_Resolved:
			b.sql.Exec(`UPDATE pendings SET resolved = $3, open_in = 0, due = 0 WHERE tenant = $1 AND id = $2`, tenant, e.Resolved.PendingId, position)
		case *runtimev1.Event_StepBegun:
			if e.StepBegun.Executor == runtimev1.Executor_EXECUTOR_EXTERNAL {
				b.sql.Exec(`UPDATE pendings SET begun = $3 WHERE tenant = $1 AND id = $2`, tenant, e.StepBegun.PendingId, position)
			}
		case *runtimev1.Event_StepFinished:
			if e.StepFinished.Executor == runtimev1.Executor_EXECUTOR_EXTERNAL {
				b.sql.Exec(`UPDATE pendings SET finished = $3 WHERE tenant = $1 AND id = $2`, tenant, e.StepFinished.PendingId, position)
			}
		case *runtimev1.Event_Remembered:
			b.indexMemory(tenant, position, e.Remembered)
		case *runtimev1.Event_DecisionRefused:
			b.sql.Exec(`INSERT INTO refusals VALUES ($1, $2, $3, $4, $5)`, refusalKey(tenant, e.DecisionRefused)...)
		case *runtimev1.Event_TokenCreated:
			token := e.TokenCreated.Token
			b.sql.Exec(`INSERT INTO tokens VALUES ($1, $2, $3, $4)`, tenant, token.Id, tx.tokenHash, encodePart(token))
		case *runtimev1.Event_TokenRevoked:
			token := e.TokenRevoked.Token
			b.sql.Exec(`UPDATE tokens SET token = $3 WHERE tenant = $1 AND id = $2`, tenant, token.Id, encodePart(token))
		}
	}
	if key := tx.Key.OfAgent(); tx.Agent != b.agents[key] {
		b.agents[key] = tx.Agent
		b.sql.Exec(`DELETE FROM agents WHERE tenant = $1 AND name = $2`, tenant, key.Agent)
		if tx.Agent != nil {
			b.sql.Exec(`INSERT INTO agents VALUES ($1, $2, $3)`, tenant, key.Agent, encodePart(tx.Agent))
		}
	}
}

// encodePart encodes what is made of an entry that has been encoded already, and so cannot fail.
func encodePart(message proto.Message) []byte {
	body, _ := proto.Marshal(message)
	return body
}
