package audit

import (
	"bytes"
	"context"
	"fmt"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/projector/tenantlog"
	"github.com/reins-dev/reins/internal/restjson"
	"github.com/reins-dev/reins/internal/sqldb"
)

func project(ctx context.Context, tx sqldb.Tx, tenant string, sources []*runtimev1.Entry) error {
	var entries []*auditv1.Entry
	for _, source := range sources {
		entries = entriesOf(entries, source)
	}
	if len(entries) == 0 {
		return nil
	}
	return record(ctx, tx, tenant, entries)
}

// record numbers entries and adds them to a tenant's log. The transaction must hold the progress row.
func record(ctx context.Context, tx sqldb.Tx, tenant string, entries []*auditv1.Entry) error {
	now, err := lastClock(ctx, tx, tenant)
	if err != nil {
		return err
	}
	lines := make([][]byte, len(entries))
	var eras tenantlog.Eras
	for i, entry := range entries {
		entry.Seq = now.chunk + int64(i+1)
		eras.Note(tx, tenant, entry.Seq, entry.GetLogId())
		if restore := entry.GetBackupRestored(); restore != nil {
			restore.PreviousSize = entry.Seq - 1
		}
		line, err := restjson.Marshal(entry)
		if err != nil {
			return fmt.Errorf("audit entry %d of tenant %s: %w", entry.GetSeq(), tenant, err)
		}
		lines[i] = append(line, '\n')
	}
	chunks := tenantlog.Append(tx, tenant, now.chunk, lines)

	indexed := map[term]struct{}{}
	for i, entry := range entries {
		for _, t := range termsOf(entry) {
			if _, done := indexed[t]; !done && t.value != "" {
				indexed[t] = struct{}{}
				tx.Exec(`INSERT INTO terms VALUES ($1, $2, $3)`, tenant, t.key(), chunks[i])
			}
		}
		now.tick(entry)
		if entry.GetSeq() == chunks[i] {
			tx.Exec(`INSERT INTO clocks VALUES ($1, $2, $3, $4)`, tenant, now.latest, now.chunk, now.setback)
			clear(indexed)
		}
	}
	return nil
}

// clock is a row of the clocks table.
type clock struct{ latest, chunk, setback int64 }

func (c *clock) tick(entry *auditv1.Entry) {
	at := entry.GetAt().AsTime().UnixMicro()
	c.latest = max(c.latest, at)
	c.chunk, c.setback = entry.GetSeq(), max(c.setback, c.latest-at)
}

func lastClock(ctx context.Context, from sqldb.Reader, tenant string) (c clock, err error) {
	_, err = sqldb.One(ctx, from, []any{&c.latest, &c.chunk, &c.setback},
		`SELECT latest, chunk, setback FROM clocks WHERE tenant = $1 ORDER BY latest DESC, chunk DESC LIMIT 1`, tenant)
	return c, err
}

func cutLine(lines []byte) (first, rest []byte) {
	first, rest, _ = bytes.Cut(lines, []byte{'\n'})
	return first, rest
}

func decodeLine(line []byte) (*auditv1.Entry, error) {
	entry := &auditv1.Entry{}
	if err := restjson.Unmarshal(line, entry); err != nil {
		// The cause is not wrapped, or the caller would be told that its own input was invalid.
		return nil, fmt.Errorf("a stored audit entry is damaged: %s", err.Error())
	}
	return entry, nil
}
