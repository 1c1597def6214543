// Package tenantlog stores a dense, append-only sequence of records for each tenant, and streams it.
//
// A record's seq, counted from 1, and its era make its cursor. It depends on nothing but the tenant's own history,
// so it survives a rebuild and tells nothing of other tenants. The records of one commit share rows, which makes a
// record far cheaper than a row. The service's first migration makes the tables:
//
//	CREATE TABLE chunks (tenant TEXT NOT NULL, last_seq INTEGER NOT NULL, first_seq INTEGER NOT NULL,
//		records BLOB NOT NULL, PRIMARY KEY (tenant, last_seq));
//	CREATE TABLE eras (tenant TEXT NOT NULL, id TEXT NOT NULL, first_seq INTEGER NOT NULL, PRIMARY KEY (tenant, id));
package tenantlog

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/reins-dev/reins/internal/projector"
	"github.com/reins-dev/reins/internal/sqldb"
)

const (
	// A chunk is larger than chunkBytes only when it holds a single record.
	chunkBytes = 32 << 10
	// readBytes is about the most that a reader holds at once.
	readBytes = 128 << 10
	// LoadWidth is how many chunks Load fetches in one query.
	LoadWidth = 16
)

// Format says how records, which mark their own ends, are read back.
type Format[T any] struct {
	// Cut splits off the first record.
	Cut    func(records []byte) (first, rest []byte)
	Decode func(record []byte) (T, error)
}

// Log reads the records that a projector's Apply appends.
type Log[T any] struct {
	source *projector.Projector
	format Format[T]

	mu    sync.Mutex
	tails map[string]*tail[T]
}

// Record is a record as it is stored.
type Record struct {
	Seq   int64
	Bytes []byte
}

// New returns the log in a projector's database.
func New[T any](source *projector.Projector, format Format[T]) *Log[T] {
	return &Log[T]{source: source, format: format, tails: map[string]*tail[T]{}}
}

// Head returns the seq of a tenant's last record.
func Head(ctx context.Context, from sqldb.Reader, tenant string) (head int64, err error) {
	_, err = sqldb.One(ctx, from, []any{&head}, `SELECT last_seq FROM chunks WHERE tenant = $1 ORDER BY last_seq DESC LIMIT 1`, tenant)
	return head, err
}

// Append adds records after the head, and returns the chunk that each is in. A chunk is named by its last seq.
func Append(tx sqldb.Tx, tenant string, head int64, records [][]byte) (chunks []int64) {
	chunks = make([]int64, 0, len(records))
	for len(records) > 0 {
		count, size := 1, len(records[0])
		for ; count < len(records) && size+len(records[count]) <= chunkBytes; count++ {
			size += len(records[count])
		}
		last := head + int64(count)
		tx.Exec(`INSERT INTO chunks (tenant, last_seq, first_seq, records) VALUES ($1, $2, $3, $4)`,
			tenant, last, head+1, bytes.Join(records[:count], nil))
		for range count {
			chunks = append(chunks, last)
		}
		head, records = last, records[count:]
	}
	return chunks
}

// SyncedHead returns the seq of a tenant's last record, once every acknowledged write is in the log.
func (l *Log[T]) SyncedHead(ctx context.Context, tenant string) (int64, error) {
	if err := l.source.Sync(ctx); err != nil {
		return 0, err
	}
	return Head(ctx, l.source.DB, tenant)
}

// Load returns the records of some chunks, which it takes in ascending order, in order.
func (l *Log[T]) Load(ctx context.Context, tenant string, chunks []int64) (records []Record, err error) {
	for group := range slices.Chunk(chunks, LoadWidth) {
		args := []any{tenant}
		for i := range LoadWidth {
			args = append(args, group[min(i, len(group)-1)])
		}
		records, err = l.query(ctx, records,
			`last_seq IN ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)`, args...)
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (l *Log[T]) query(ctx context.Context, records []Record, condition string, args ...any) ([]Record, error) {
	err := l.source.DB.Query(ctx, func(scan sqldb.Scan) error {
		var seq int64
		var rest, first []byte
		if err := scan(&seq, &rest); err != nil {
			return err
		}
		for ; len(rest) > 0; seq++ {
			first, rest = l.format.Cut(rest)
			records = append(records, Record{seq, first})
		}
		return nil
	}, `SELECT first_seq, records FROM chunks WHERE tenant = $1 AND `+condition+` ORDER BY last_seq`, args...)
	return records, err
}

// run is consecutive records, decoded.
type run[T any] struct {
	after int64
	items []T
	bytes int
	// final is whether the log ended with it when it was read.
	final bool
}

func (r run[T]) last() int64 { return r.after + int64(len(r.items)) }

// read returns some of the records after a seq. It asks for sizes first, because PostgreSQL sends every row that
// a query selects, however few are then taken.
func (l *Log[T]) read(ctx context.Context, tenant string, after int64) (run[T], error) {
	const mostChunks = 256
	result, upTo, chunks := run[T]{after: after}, after, 0
	err := l.source.DB.Query(ctx, func(scan sqldb.Scan) error {
		if result.bytes >= readBytes {
			return sqldb.Stop
		}
		var size int
		err := scan(&upTo, &size)
		result.bytes += size
		chunks++
		return err
	}, `SELECT last_seq, length(records) FROM chunks WHERE tenant = $1 AND last_seq > $2 ORDER BY last_seq LIMIT $3`,
		tenant, after, int64(mostChunks))
	result.final = chunks < mostChunks && result.bytes < readBytes
	if err != nil || chunks == 0 {
		return result, err
	}
	records, err := l.query(ctx, nil, `last_seq > $2 AND last_seq <= $3`, tenant, after, upTo)
	if err != nil {
		return result, err
	}
	for _, record := range records {
		if record.Seq > after {
			item, err := l.format.Decode(record.Bytes)
			if err != nil {
				return result, err
			}
			result.items = append(result.items, item)
		}
	}
	return result, nil
}
