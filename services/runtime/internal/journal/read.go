package journal

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	selectAgent       = `SELECT state FROM agents WHERE tenant = $1 AND name = $2`
	selectSession     = `SELECT state FROM sessions WHERE tenant = $1 AND agent = $2 AND id = $3`
	selectTurns       = `SELECT id, submitted, ended FROM turns `
	selectTokenByHash = `SELECT token FROM tokens WHERE hash = $1`

	maxRun = 2000
)

type message[T any] interface {
	*T
	proto.Message
}

func scanMessage[T any, P message[T]](scan sqldb.Scan) (*T, error) {
	var body []byte
	if err := scan(&body); err != nil {
		return nil, err
	}
	value := new(T)
	return value, proto.Unmarshal(body, P(value))
}

func scanText(scan sqldb.Scan) (text string, err error) {
	err = scan(&text)
	return text, err
}

func first[T any](items []*T, err error) (*T, error) {
	if err != nil || len(items) == 0 {
		return nil, err
	}
	return items[0], nil
}

func readOne[T any, P message[T]](ctx context.Context, from sqldb.Reader, query string, args ...any) (*T, error) {
	return first(sqldb.All(ctx, from, scanMessage[T, P], query, args...))
}

func readHead(ctx context.Context, from sqldb.Reader) (head int64, err error) {
	_, err = sqldb.One(ctx, from, []any{&head}, `SELECT coalesce(max(position), 0) FROM entries`)
	return head, err
}

// Head returns the last position. Every acknowledged append is at or before it.
func (j *Journal) Head(ctx context.Context) (int64, error) { return readHead(ctx, j.db) }

// Entry returns the entry at a position that some state refers to.
func (j *Journal) Entry(ctx context.Context, position int64) (*runtimev1.Entry, error) {
	return j.entry(ctx, j.db, position)
}

func (j *Journal) entry(ctx context.Context, from sqldb.Reader, position int64) (*runtimev1.Entry, error) {
	if entry, _ := j.recent.get(position); entry != nil {
		return entry, nil
	}
	entry, err := readOne[runtimev1.Entry](ctx, from, `SELECT body FROM entries WHERE position = $1`, position)
	if err == nil && entry == nil {
		err = fmt.Errorf("the journal has no entry %d", position)
	}
	return entry, err
}

// After returns the next run of entries, which is empty only at the head.
func (j *Journal) After(ctx context.Context, position int64) ([]*runtimev1.Entry, error) {
	return j.run(ctx, `SELECT body FROM entries WHERE position > $1 ORDER BY position LIMIT $2`, position, int64(maxRun))
}

// SessionAfter is After for the entries of one session.
func (j *Journal) SessionAfter(ctx context.Context, session *runtimev1.SessionState, position int64) ([]*runtimev1.Entry, error) {
	if session.GetLast() <= position {
		return nil, nil
	}
	return j.run(ctx, `SELECT body FROM entries WHERE session = $1 AND position > $2 ORDER BY position LIMIT $3`,
		session.GetFirst(), position, int64(maxRun))
}

// SessionBetween visits a session's entries from one position to another, or to its last if that is 0.
func (j *Journal) SessionBetween(ctx context.Context, session *runtimev1.SessionState, from, to int64, visit func(*runtimev1.Entry)) error {
	if to == 0 {
		to = math.MaxInt64
	}
	return j.visit(ctx, visit, `SELECT body FROM entries WHERE session = $1 AND position BETWEEN $2 AND $3 ORDER BY position`, session.GetFirst(), from, to)
}

// eachEntry visits the entries at some positions. It asks for a fixed number at a time, so that one statement serves.
func (j *Journal) eachEntry(ctx context.Context, positions []int64, visit func(*runtimev1.Entry)) error {
	const atOnce = 32
	marks := make([]string, atOnce)
	for i := range marks {
		marks[i] = "$" + strconv.Itoa(i+1)
	}
	query := `SELECT body FROM entries WHERE position IN (` + strings.Join(marks, ", ") + `)`
	for some := range slices.Chunk(positions, atOnce) {
		args := make([]any, atOnce)
		for i := range args {
			args[i] = some[i%len(some)]
		}
		if err := j.visit(ctx, visit, query, args...); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) visit(ctx context.Context, visit func(*runtimev1.Entry), query string, args ...any) error {
	return j.db.Query(ctx, func(scan sqldb.Scan) error {
		entry, err := scanMessage[runtimev1.Entry](scan)
		if err == nil {
			visit(entry)
		}
		return err
	}, query, args...)
}

func (j *Journal) run(ctx context.Context, query string, args ...any) ([]*runtimev1.Entry, error) {
	var entries []*runtimev1.Entry
	size := 0
	err := j.db.Query(ctx, func(scan sqldb.Scan) error {
		entry, err := scanMessage[runtimev1.Entry](scan)
		if err != nil {
			return err
		}
		entries = append(entries, entry)
		if size += proto.Size(entry); size >= limits.PageBytes {
			return sqldb.Stop
		}
		return nil
	}, query, args...)
	return entries, err
}

// Agent returns an agent's state, or nil.
func (j *Journal) Agent(ctx context.Context, key Key) (*runtimev1.AgentState, error) {
	if agent, ok := j.agents.Get(key.OfAgent()); ok {
		return agent, nil
	}
	return readOne[runtimev1.AgentState](ctx, j.db, selectAgent, key.Tenant, key.Agent)
}

// Session returns a session's state. Its First is 0 if there is no such session.
func (j *Journal) Session(ctx context.Context, key Key) (*runtimev1.SessionState, error) {
	if session, ok := j.sessions.Get(key); ok {
		return session, nil
	}
	session, err := readOne[runtimev1.SessionState](ctx, j.db, selectSession, key.Tenant, key.Agent, key.Session)
	if session == nil {
		session = &runtimev1.SessionState{}
	}
	return session, err
}

// Turn says where a turn's entries begin and end. Ended is 0 until it is over.
type Turn struct {
	ID               string
	Submitted, Ended int64
}

func scanTurn(scan sqldb.Scan) (*Turn, error) {
	var turn Turn
	return &turn, scan(&turn.ID, &turn.Submitted, &turn.Ended)
}

func readTurn(ctx context.Context, from sqldb.Reader, session int64, id string) (*Turn, error) {
	if session == 0 {
		return nil, nil
	}
	return first(sqldb.All(ctx, from, scanTurn, selectTurns+`WHERE session = $1 AND id = $2`, session, id))
}

// Turn returns one of a session's turns, or nil.
func (j *Journal) Turn(ctx context.Context, session *runtimev1.SessionState, id string) (*Turn, error) {
	return readTurn(ctx, j.db, session.GetFirst(), id)
}

// Token returns the token with a hashed secret, or nil.
func (j *Journal) Token(ctx context.Context, hash []byte) (*runtimev1.Token, error) {
	return readOne[runtimev1.Token](ctx, j.db, selectTokenByHash, hash)
}

// TokenByID returns one of a tenant's tokens, or nil.
func (j *Journal) TokenByID(ctx context.Context, tenant, id string) (*runtimev1.Token, error) {
	return readOne[runtimev1.Token](ctx, j.db, `SELECT token FROM tokens WHERE tenant = $1 AND id = $2`, tenant, id)
}
