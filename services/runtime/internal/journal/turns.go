package journal

import (
	"context"
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Turns lists a session's turns that were submitted before a position, newest first.
func (j *Journal) Turns(ctx context.Context, session *runtimev1.SessionState, idPrefix string, before int64, most int) ([]*Turn, error) {
	if idPrefix != "" {
		return sqldb.All(ctx, j.db, scanTurn,
			selectTurns+`WHERE session = $1 AND id >= $2 AND id <= $3 AND submitted < $4 ORDER BY submitted DESC LIMIT $5`,
			session.First, idPrefix, idPrefix+"\U0010ffff", before, int64(most))
	}
	turns, err := sqldb.All(ctx, j.db, scanTurn, selectLaterTurns, session.First, before, int64(most))
	if err != nil || len(turns) == most || before <= session.First {
		return turns, err
	}
	opening, err := j.Entry(ctx, session.First)
	submitted := First(opening, (*runtimev1.Event).GetTurnSubmitted)
	if submitted == nil {
		return turns, err
	}
	turn, err := j.Turn(ctx, session, submitted.TurnId)
	return append(turns, turn), err
}

const selectLaterTurns = selectTurns + `WHERE session = $1 AND submitted <> session AND submitted < $2 ORDER BY submitted DESC LIMIT $3`

// Endings holds how some turns ended.
type Endings map[Turn]*runtimev1.TurnEnded

// Of returns nil for a turn that has not ended.
func (e Endings) Of(turn *Turn) *runtimev1.TurnEnded { return e[Turn{ID: turn.ID, Ended: turn.Ended}] }

// Endings reads the ends of turns, which may be of several sessions.
func (j *Journal) Endings(ctx context.Context, turns []*Turn) (Endings, error) {
	endings, positions := Endings{}, []int64{}
	for _, turn := range turns {
		if turn.Ended != 0 {
			endings[Turn{ID: turn.ID, Ended: turn.Ended}], positions = nil, append(positions, turn.Ended)
		}
	}
	// A reset ends all the held turns in one entry.
	slices.Sort(positions)
	return endings, j.eachEntry(ctx, slices.Compact(positions), func(entry *runtimev1.Entry) {
		for _, event := range entry.Events {
			turn := Turn{ID: event.GetTurnEnded().GetTurnId(), Ended: entry.Position}
			if _, wanted := endings[turn]; wanted {
				endings[turn] = event.GetTurnEnded()
			}
		}
	})
}
