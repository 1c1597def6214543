package client

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
)

// flakyLog hangs until it is opened, loses its first answer, and refuses any batch with a handoff to nobody.
type flakyLog struct {
	auditv1.AuditServiceClient
	open   chan struct{}
	lose   sync.Once
	seen   map[string]bool
	events []*auditv1.Event
}

func (l *flakyLog) RecordEvents(ctx context.Context, request *auditv1.RecordEventsRequest, _ ...grpc.CallOption) (_ *auditv1.RecordEventsResponse, err error) {
	select {
	case <-l.open:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for _, event := range request.GetEvents() {
		if event.GetAgentHandoff() != nil && event.GetAgentHandoff().GetTo() == "" {
			return nil, Invalid
		}
	}
	for _, event := range request.GetEvents() {
		if !l.seen[event.GetId()] {
			l.seen[event.GetId()], l.events = true, append(l.events, event)
		}
	}
	l.lose.Do(func() { err = Unavailable })
	return &auditv1.RecordEventsResponse{}, err
}

func TestASinkNeverBlocksAndAccountsForEveryEvent(t *testing.T) {
	log := &flakyLog{open: make(chan struct{}), seen: map[string]bool{}}
	sink := (&Client{Audit: log}).NewSink()
	recorder := sink.For("a", "s")
	for i := range uint32(10) {
		recorder.MemoryRecall("semantic", "n", i)
		recorder.AgentHandoff("a", "")
	}
	for range 40 {
		recorder.Interrupted(auditv1.InterruptionType_INTERRUPTION_TYPE_CUSTOM, "", json.RawMessage(strings.Repeat("1", 1<<20)))
	}
	full := sink.Dropped()
	require.Positive(t, full)
	close(log.open)
	require.ErrorIs(t, sink.Close(t.Context()), Invalid)

	var hits []uint32
	var paused, reported uint64
	for _, event := range log.events {
		reported += event.GetEventsDropped().GetCount()
		if recall := event.GetMemoryRecall(); recall != nil {
			hits = append(hits, recall.GetHits())
		} else if event.GetTurnInterrupted() != nil {
			paused++
		}
	}
	assert.Equal(t, []uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, hits)
	assert.Equal(t, []uint64{40 - full, 10 + full, 10 + full}, []uint64{paused, reported, sink.Dropped()})
}

func TestClosingASinkGivesUpWithItsContext(t *testing.T) {
	sink := (&Client{Audit: &flakyLog{}}).NewSink()
	sink.For("a", "s").Resumed("")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	assert.ErrorContains(t, sink.Close(ctx), "1 audit events were dropped")
}
