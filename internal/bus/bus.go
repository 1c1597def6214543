// Package bus carries news of committed writes between replicas. It is the fast path and never the only copy:
// messages may be lost, repeated or reordered, and whoever needs them all reads the rest from their source.
package bus

import (
	"context"
	"sync"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// JournalTopic carries the runtime's entries.
const JournalTopic = "journal"

// Message says that a log has reached a position. Receivers must not change it.
type Message struct {
	// JournalID keeps apart deployments that share a bus.
	JournalID string
	Position  int64
	// Entries are consecutive and end at Position. They may be left out.
	Entries []*runtimev1.Entry
}

// Bus is safe for concurrent use.
type Bus interface {
	// Publish never blocks.
	Publish(topic string, message Message)
	// Subscribe delivers what is published from now on, until ctx ends. A slow reader loses the oldest messages.
	Subscribe(ctx context.Context, topic string) <-chan Message
	// SetKey gives the journal's key, with which messages between processes are sealed. Until then none passes.
	SetKey(key []byte)
	Close() error
}

const backlog = 256

// Memory is the bus of a single process.
type Memory struct {
	mu          sync.Mutex
	subscribers map[chan Message]string
}

// NewMemory returns an empty bus.
func NewMemory() *Memory { return &Memory{subscribers: map[chan Message]string{}} }

// Publish implements Bus.
func (m *Memory) Publish(topic string, message Message) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for subscriber, wanted := range m.subscribers {
		if wanted == topic {
			offer(subscriber, message)
		}
	}
}

// offer adds to a queue without waiting, at the cost of its oldest item if it is full.
func offer[T any](queue chan T, item T) {
	for {
		select {
		case queue <- item:
			return
		default:
		}
		select {
		case <-queue:
		default:
		}
	}
}

// Subscribe implements Bus.
func (m *Memory) Subscribe(ctx context.Context, topic string) <-chan Message {
	subscriber := make(chan Message, backlog)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.subscribers[subscriber] = topic
	context.AfterFunc(ctx, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.subscribers, subscriber)
	})
	return subscriber
}

// SetKey implements Bus. Nothing leaves the process, so nothing is sealed.
func (*Memory) SetKey([]byte) {}

// Close implements Bus.
func (*Memory) Close() error { return nil }
