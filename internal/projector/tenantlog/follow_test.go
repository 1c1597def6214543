package tenantlog

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/era"
	"github.com/reins-dev/reins/internal/projector"
	"github.com/reins-dev/reins/internal/projector/journaltest"
	"github.com/reins-dev/reins/internal/sqldb"
	"github.com/reins-dev/reins/internal/sqldb/sqltest"
)

// numbers is a log whose records are their own seqs, padded.
type numbers struct {
	*Log[int]
	journal *journaltest.Journal
	decodes atomic.Int64
}

func newNumbers(t *testing.T, at sqldb.Location) *numbers {
	db, err := sqldb.Open(t.Context(), at, sqldb.Schema{Service: "test", Rebuildable: true, Migrations: fstest.MapFS{"0001.sql": {Data: []byte(`
		CREATE TABLE progress (journal TEXT NOT NULL, position INTEGER NOT NULL, stamp INTEGER NOT NULL);
		INSERT INTO progress VALUES ('', 0, 0);
		CREATE TABLE chunks (tenant TEXT NOT NULL, last_seq INTEGER NOT NULL, first_seq INTEGER NOT NULL,
			records BLOB NOT NULL, PRIMARY KEY (tenant, last_seq));
		CREATE TABLE eras (tenant TEXT NOT NULL, id TEXT NOT NULL, first_seq INTEGER NOT NULL, PRIMARY KEY (tenant, id));`)}}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	on := bus.NewMemory()
	n := &numbers{journal: journaltest.New(on)}
	source := projector.New(projector.Config{
		Service: "test", DB: db, Bus: on, Runtime: n.journal, Wants: func(*runtimev1.Event) bool { return true },
		Apply: func(ctx context.Context, tx sqldb.Tx, tenant string, entries []*runtimev1.Entry) error {
			var records [][]byte
			head, err := Head(ctx, tx, tenant)
			for _, entry := range entries {
				for range entry.GetEvents() {
					records = append(records, fmt.Appendf(nil, "%s%d\n", entry.GetSession(), int(head)+len(records)+1))
				}
			}
			Append(tx, tenant, head, records)
			return err
		},
	})
	n.Log = New(source, Format[int]{
		Cut: func(records []byte) (first, rest []byte) {
			first, rest, _ = bytes.Cut(records, []byte("\n"))
			return first, rest
		},
		Decode: func(record []byte) (int, error) {
			n.decodes.Add(1)
			return strconv.Atoi(string(bytes.TrimSpace(record)))
		},
	})
	journaltest.Run(t, source.Run)
	return n
}

func (n *numbers) write(count, padding int) {
	n.journal.Append(&runtimev1.Entry{Tenant: "t", Session: strings.Repeat(" ", padding), Events: make([]*runtimev1.Event, count)})
}

func (n *numbers) follow(t *testing.T, cursor string) *journaltest.Stream[int] {
	stream := journaltest.Open(t.Context(), func(cursor string, stream grpc.ServerStreamingServer[int]) error {
		return n.Follow(stream, "t", cursor, func(seq int) error { return stream.Send(&seq) })
	}, cursor)
	t.Cleanup(stream.Close)
	return stream
}

func expect(t *testing.T, stream *journaltest.Stream[int], first, last int) {
	for want := first; want <= last; want++ {
		if got := stream.Next(); got == nil || *got != want {
			assert.Equal(t, &want, got)
			return
		}
	}
}

func TestAThousandWatchersCostOneRead(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		n := newNumbers(t, at)
		streams := make([]*journaltest.Stream[int], 1000)
		var opening sync.WaitGroup
		for i := range streams {
			opening.Go(func() { streams[i] = n.follow(t, "") })
		}
		opening.Wait()
		for first := 1; first <= 15; first += 3 {
			n.write(3, 0)
			for _, stream := range streams {
				expect(t, stream, first, first+2)
			}
		}
		assert.EqualValues(t, 15, n.decodes.Load())
		for _, stream := range streams {
			stream.Close()
		}
		assert.Empty(t, n.tails)
	})
}

func TestAStalledReaderHoldsNothingBackAndThenCatchesUp(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		const batches, each = 100, 1000
		n := newNumbers(t, at)
		stalled, live := n.follow(t, ""), n.follow(t, "")
		for i := range batches {
			n.write(each, 50)
			expect(t, live, i*each+1, (i+1)*each)
		}
		shared := n.join("t", 0)
		assert.LessOrEqual(t, shared.latest.Load().bytes, tailBytes)
		n.leave("t")
		expect(t, stalled, 1, batches*each)
	})
}

func TestEveryCursorResumesAcrossChunksOfAnySize(t *testing.T) {
	sqltest.Each(t, func(t *testing.T, at sqldb.Location) {
		n := newNumbers(t, at)
		n.write(5, chunkBytes/3)
		n.write(2, 2*tailBytes)
		n.write(5, 0)
		for cursor := range 12 {
			expect(t, n.follow(t, Cursor(int64(cursor), "")), cursor+1, 12)
		}
		for _, cursor := range []string{"13", "-1", "+1", "01", "1.0", "x", "99999999999999999999"} {
			refused := n.follow(t, cursor)
			require.Nil(t, refused.Next())
			assert.EqualError(t, refused.Err, era.UnknownCursor().Error())
		}
	})
}
