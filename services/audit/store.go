package audit

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strconv"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/reins-dev/reins/client/verify"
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
	end, err := readEnd(ctx, tx, tenant)
	if err != nil {
		return err
	}
	drafts := make([]draft, len(entries))
	for i, entry := range entries {
		if restore := entry.GetBackupRestored(); restore != nil {
			restore.PreviousSize = end.tree.Size + int64(i)
		}
		if drafts[i], err = draftOf(entry); err != nil {
			return fmt.Errorf("audit entry %d of tenant %s: %w", end.tree.Size+int64(i+1), tenant, err)
		}
	}
	end.append(tx, drafts)
	return nil
}

// draft is an entry that lacks only its seq. Making it takes most of the work, and needs no lock.
type draft struct {
	text  []byte
	terms terms
	at    int64
	era   string
}

func draftOf(entry *auditv1.Entry) (draft, error) {
	text, err := restjson.Marshal(entry)
	return draft{text, termsOf(entry), entry.GetAt().AsTime().UnixMicro(), entry.GetLogId()}, err
}

// line gives the draft its seq, which is the key after the kind.
func (d draft) line(seq int64) []byte {
	const key = `"seq":`
	before, after, _ := bytes.Cut(d.text, []byte(key+"0"))
	line := append(append(make([]byte, 0, len(d.text)+20), before...), key...)
	return append(append(strconv.AppendInt(line, seq, 10), after...), '\n')
}

// logEnd is where a tenant's log stands, in a transaction that holds the progress row.
type logEnd struct {
	tenant string
	tree   verify.Tree
	clock  clock
}

func readEnd(ctx context.Context, tx sqldb.Tx, tenant string) (end logEnd, err error) {
	end.tenant = tenant
	if end.tree, err = readTree(ctx, tx, tenant); err == nil {
		end.clock, err = lastClock(ctx, tx, tenant)
	}
	return end, err
}

// append adds entries to the log, to its tree and to its indexes.
func (e *logEnd) append(tx sqldb.Tx, drafts []draft) {
	lines := make([][]byte, len(drafts))
	var eras tenantlog.Eras
	for i, d := range drafts {
		seq := e.tree.Size + int64(i+1)
		eras.Note(tx, e.tenant, seq, d.era)
		lines[i] = d.line(seq)
	}
	chunks := tenantlog.Append(tx, e.tenant, e.tree.Size, lines)

	indexed := map[term]struct{}{}
	var previous terms
	var hashes []tlog.Hash
	earliest := int64(math.MaxInt64)
	for i, d := range drafts {
		for field, t := range d.terms {
			if t.value == "" || t == previous[field] {
				continue
			}
			if _, done := indexed[t]; !done {
				indexed[t] = struct{}{}
				tx.Exec(`INSERT INTO terms VALUES ($1, $2, $3)`, e.tenant, t.key(), chunks[i])
			}
		}
		previous = d.terms
		hashes = e.tree.Add(lines[i][:len(lines[i])-1], hashes)
		e.clock.tick(d.at)
		earliest = min(earliest, d.at)
		if e.tree.Size == chunks[i] {
			tx.Exec(`INSERT INTO clocks VALUES ($1, $2, $3, $4, $5)`, e.tenant, e.clock.latest, chunks[i], e.clock.setback, earliest)
			tx.Exec(`INSERT INTO hashes VALUES ($1, $2, $3)`, e.tenant, chunks[i], joinHashes(hashes))
			clear(indexed)
			previous, hashes, earliest = terms{}, hashes[:0], math.MaxInt64
		}
	}
	writeTree(tx, e.tenant, e.tree)
}

// clock is a row of the clocks table.
type clock struct{ latest, setback int64 }

func (c *clock) tick(at int64) {
	c.latest = max(c.latest, at)
	c.setback = max(c.setback, c.latest-at)
}

func lastClock(ctx context.Context, from sqldb.Reader, tenant string) (c clock, err error) {
	_, err = sqldb.One(ctx, from, []any{&c.latest, &c.setback},
		`SELECT latest, setback FROM clocks WHERE tenant = $1 ORDER BY latest DESC, chunk DESC LIMIT 1`, tenant)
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
