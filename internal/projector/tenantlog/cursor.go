package tenantlog

import (
	"context"
	"strconv"

	"github.com/reins-dev/reins/internal/era"
	"github.com/reins-dev/reins/internal/sqldb"
)

// Cursor is a record's seq and era, as callers hold them.
func Cursor(seq int64, eraID string) string { return era.Cursor(strconv.FormatInt(seq, 10), eraID) }

// Eras notes the eras of one transaction's records.
type Eras struct{ last string }

// Note must be told of each record, in order.
func (e *Eras) Note(tx sqldb.Tx, tenant string, seq int64, eraID string) {
	if eraID != e.last {
		e.last = eraID
		tx.Exec(`INSERT INTO eras VALUES ($1, $2, $3) ON CONFLICT (tenant, id) DO NOTHING`, tenant, eraID, seq)
	}
}

// EraAt returns the era of a record.
func (l *Log[T]) EraAt(ctx context.Context, tenant string, seq int64) (id string, err error) {
	_, err = sqldb.One(ctx, l.source.DB, []any{&id},
		`SELECT id FROM eras WHERE tenant = $1 AND first_seq <= $2 ORDER BY first_seq DESC LIMIT 1`, tenant, seq)
	return id, err
}

// CursorAt returns the cursor of a record.
func (l *Log[T]) CursorAt(ctx context.Context, tenant string, seq int64) (string, error) {
	id, err := l.EraAt(ctx, tenant, seq)
	return Cursor(seq, id), err
}

// ParseCursor returns the seq in a cursor, which must be that of a record up to the head, or 0.
func (l *Log[T]) ParseCursor(ctx context.Context, tenant, cursor string, head int64) (int64, error) {
	place, _ := era.Split(cursor)
	seq, err := strconv.ParseInt(place, 10, 64)
	if err != nil || seq < 0 || seq > head {
		return 0, era.UnknownCursor()
	}
	given, err := l.CursorAt(ctx, tenant, seq)
	if err == nil && given != cursor {
		err = era.UnknownCursor()
	}
	return seq, err
}
