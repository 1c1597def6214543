package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/limits"
)

const (
	// sinkBytes bounds the events that wait in a sink, and eventOverhead is about what each costs beyond its encoding.
	sinkBytes     = 32 << 20
	eventOverhead = 256
	// attemptTimeout gives up on a server that has stopped answering, so that the batch is sent again.
	attemptTimeout = 30 * time.Second
)

// Sink records a program's own audit events in the background, in order and once each. It never blocks its caller: what
// does not fit in 32 MiB, or what the server refuses, is dropped and counted in an events.dropped entry.
type Sink struct {
	audit auditv1.AuditServiceClient
	// prefix and a counter make ids that rise.
	prefix string
	wake   chan struct{}
	done   chan struct{}
	stop   context.CancelFunc

	mu     sync.Mutex
	count  uint64
	queue  []*auditv1.Event
	bytes  int
	closed bool
	// dropped counts every event that was lost, and reported those that the log has been told of.
	dropped, reported uint64
	cause             error
}

// NewSink starts a sink, which needs the audit scope. Close it before the client.
func (c *Client) NewSink() *Sink {
	ctx, stop := context.WithCancel(context.Background())
	s := &Sink{audit: c.Audit, prefix: rand.Text(), wake: make(chan struct{}, 1), done: make(chan struct{}), stop: stop}
	go s.run(ctx)
	return s
}

// Dropped returns how many events have been lost so far.
func (s *Sink) Dropped() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dropped
}

// Close sends what waits, until ctx ends. It fails if any event was ever dropped, or is not known to be recorded.
func (s *Sink) Close(ctx context.Context) error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.signal()
	defer context.AfterFunc(ctx, s.stop)()
	<-s.done
	s.stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dropped > 0 {
		return fmt.Errorf("%d audit events were dropped: %w", s.dropped, s.cause)
	}
	return nil
}

func (s *Sink) add(event *auditv1.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch s.stamp(event); {
	case s.closed:
		s.drop(1, errors.New("the sink was closed"))
	case s.bytes+weight(event) > sinkBytes:
		s.drop(1, errors.New("the sink was full"))
	default:
		s.queue, s.bytes = append(s.queue, event), s.bytes+weight(event)
	}
	s.signal()
}

func weight(event *auditv1.Event) int { return proto.Size(event) + eventOverhead }

func (s *Sink) stamp(event *auditv1.Event) {
	s.count++
	event.Id, event.At = fmt.Sprintf("%s-%012x", s.prefix, s.count), timestamppb.Now()
}

func (s *Sink) drop(count int, cause error) { s.dropped, s.cause = s.dropped+uint64(count), cause }

func (s *Sink) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Sink) run(ctx context.Context) {
	defer close(s.done)
	for {
		batch, closed := s.take()
		if len(batch) > 0 {
			s.send(ctx, batch)
		}
		s.report(ctx)
		if len(batch) == 0 {
			if closed {
				return
			}
			<-s.wake
		}
	}
}

// take returns as many of the oldest events as fit one call.
func (s *Sink) take() (batch []*auditv1.Event, closed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for size := 0; len(s.queue) > 0 && len(batch) < limits.Events && size < limits.PageBytes; {
		event := s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		batch, size, s.bytes = append(batch, event), size+weight(event), s.bytes-weight(event)
	}
	return batch, s.closed
}

// send halves a batch that is refused, so that a bad event does not take the others with it.
func (s *Sink) send(ctx context.Context, batch []*auditv1.Event) {
	switch err := s.record(ctx, batch); {
	case err == nil:
	case len(batch) > 1 && ctx.Err() == nil && !errors.Is(err, Unauthorized) && !errors.Is(err, ErrClosed):
		s.send(ctx, batch[:len(batch)/2])
		s.send(ctx, batch[len(batch)/2:])
	default:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.drop(len(batch), err)
	}
}

// report tells the log of the drops that it has not been told of.
func (s *Sink) report(ctx context.Context) {
	s.mu.Lock()
	count := s.dropped - s.reported
	event := &auditv1.Event{Kind: &auditv1.Event_EventsDropped{EventsDropped: &auditv1.Dropped{Count: count}}}
	s.stamp(event)
	s.mu.Unlock()
	if count > 0 && s.record(ctx, []*auditv1.Event{event}) == nil {
		s.reported += count
	}
}

func (s *Sink) record(ctx context.Context, events []*auditv1.Event) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, attemptTimeout)
		_, err := Retry(attempt, s.audit.RecordEvents, &auditv1.RecordEventsRequest{Events: events})
		if cancel(); ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
}
