// Package journaltest is a journal in memory, for testing what follows one through faults that a real runtime
// cannot be made to show on demand.
package journaltest

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/bus"
	"github.com/reins-dev/reins/internal/fault"
)

// Journal implements the calls that a projector makes.
type Journal struct {
	runtimev1.JournalServiceClient
	bus bus.Bus

	mu      sync.Mutex
	id      string
	entries []*runtimev1.Entry
	down    bool
	calls   Calls
}

// Calls counts what a journal has been asked.
type Calls struct{ Heads, Reads int }

// New returns an empty journal that announces its entries on a bus.
func New(on bus.Bus) *Journal { return &Journal{bus: on, id: "j_first"} }

// Append gives entries their positions, and the time if they have none, and commits them together.
func (j *Journal) Append(entries ...*runtimev1.Entry) {
	j.mu.Lock()
	for _, entry := range entries {
		j.entries = append(j.entries, entry)
		entry.Position = int64(len(j.entries))
		if entry.At == nil {
			entry.At = timestamppb.New(time.Now())
		}
	}
	message := bus.Message{JournalID: j.id, Position: int64(len(j.entries)), Entries: entries}
	j.mu.Unlock()
	j.bus.Publish(bus.JournalTopic, message)
}

// Rewind keeps only the first entries, and names the journal.
func (j *Journal) Rewind(id string, keep int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.id, j.entries = id, slices.Clone(j.entries[:keep])
}

// SetDown makes every call fail, or stops doing so.
func (j *Journal) SetDown(down bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.down = down
}

// Calls returns the counts so far.
func (j *Journal) Calls() Calls {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.calls
}

func (j *Journal) outage() error {
	if j.down {
		return fault.New(fault.Unavailable, "the runtime is down")
	}
	return nil
}

// GetHead implements the RPC.
func (j *Journal) GetHead(context.Context, *runtimev1.GetHeadRequest, ...grpc.CallOption) (*runtimev1.GetHeadResponse, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.calls.Heads++
	if err := j.outage(); err != nil {
		return nil, err
	}
	return &runtimev1.GetHeadResponse{JournalId: j.id, Position: int64(len(j.entries)), BusKey: []byte(j.id)}, nil
}

// ReadJournal implements the RPC.
func (j *Journal) ReadJournal(_ context.Context, request *runtimev1.ReadJournalRequest, _ ...grpc.CallOption) (*runtimev1.ReadJournalResponse, error) {
	const mostEntries, mostBytes = 1000, 1 << 20
	j.mu.Lock()
	defer j.mu.Unlock()
	j.calls.Reads++
	if err := j.outage(); err != nil {
		return nil, err
	}
	reply, bytes := &runtimev1.ReadJournalResponse{}, 0
	for _, entry := range j.entries[min(int(request.GetAfter()), len(j.entries)):] {
		if len(reply.Entries) == mostEntries || bytes >= mostBytes {
			break
		}
		reply.Entries, bytes = append(reply.Entries, entry), bytes+proto.Size(entry)
	}
	return reply, nil
}
