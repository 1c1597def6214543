package bus

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/metric"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/pause"
)

const (
	// A topic holds about streamLength messages of at most entryBytes: 64 MiB in the worst case.
	streamLength = 512
	entryBytes   = 128 << 10

	blockFor   = time.Second
	retryAfter = 200 * time.Millisecond
	// gatherFor lets messages gather while they come faster than they go, since each write wakes every replica.
	gatherFor = 4 * time.Millisecond
	// flushFor is how long Close lets the last messages, such as a handover, go out.
	flushFor = time.Second
	// beginning precedes every id in a stream.
	beginning = "0-0"
)

// Redis is a bus of Redis Streams, one for each topic. Subscribers in the publisher's own process are served
// directly, and so whether Redis is up or not. Messages are sealed, so Redis can neither read nor forge one.
type Redis struct {
	local    *Memory
	client   *redis.Client
	sender   string
	log      *slog.Logger
	failures metric.Int64Counter
	key      atomic.Pointer[[]byte]
	// warned keeps a flood of foreign messages out of the log.
	warned atomic.Bool

	outbox  chan outgoing
	sent    chan struct{}
	closing context.Context
	close   context.CancelFunc

	mu      sync.Mutex
	reading map[string]bool
	readers sync.WaitGroup
}

type outgoing struct {
	topic string
	Message
}

// NewRedis returns a bus that connects when it is first used, and again whenever it must. The URL's scheme is redis
// or, for TLS, rediss; with master_name in its query it leads to Sentinels. Nil roots means the system's.
func NewRedis(url string, roots *x509.CertPool, log *slog.Logger) (*Redis, error) {
	client, err := redisClient(url, roots)
	if err != nil {
		return nil, err
	}
	failures, err := otel.Meter("github.com/reins-dev/reins/internal/bus").Int64Counter("reins.bus.failures",
		metric.WithUnit("{failure}"), metric.WithDescription("Reads and writes of Redis that failed."))
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	failures.Add(context.Background(), 0) // A series that appears only with its first failure shows no increase.
	r := &Redis{
		local: NewMemory(), client: client, sender: rand.Text(), log: log, failures: failures,
		outbox: make(chan outgoing, backlog), sent: make(chan struct{}), reading: map[string]bool{},
	}
	r.closing, r.close = context.WithCancel(context.Background())
	go r.send()
	return r, nil
}

// Publish implements Bus.
func (r *Redis) Publish(topic string, message Message) {
	r.local.Publish(topic, message)
	if r.key.Load() != nil {
		offer(r.outbox, outgoing{topic, message})
	}
}

// SetKey implements Bus.
func (r *Redis) SetKey(key []byte) {
	if len(key) > 0 {
		r.key.Store(&key)
	}
}

// Subscribe implements Bus.
func (r *Redis) Subscribe(ctx context.Context, topic string) <-chan Message {
	messages := r.local.Subscribe(ctx, topic)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.reading[topic] && r.closing.Err() == nil {
		r.reading[topic] = true
		r.readers.Go(func() { r.receive(topic) })
	}
	return messages
}

// Close implements Bus.
func (r *Redis) Close() error {
	r.mu.Lock()
	r.close()
	r.mu.Unlock()
	select {
	case <-r.sent:
	case <-time.After(flushFor):
	}
	err := r.client.Close()
	<-r.sent
	r.readers.Wait()
	return err
}

// send writes whatever is waiting in one round trip. What fails is not sent again: receivers catch up at the source.
func (r *Redis) send() {
	defer close(r.sent)
	ctx := context.Background()
	report := r.reporter("writing")
	for {
		batch := r.client.Pipeline()
		select {
		case next := <-r.outbox:
			batch.XAdd(ctx, r.encode(next))
		case <-r.closing.Done():
		}
		for more := true; more && batch.Len() < backlog; {
			select {
			case next := <-r.outbox:
				batch.XAdd(ctx, r.encode(next))
			default:
				more = false
			}
		}
		if batch.Len() == 0 {
			return
		}
		busy := batch.Len() > 1
		_, err := batch.Exec(ctx)
		report(err)
		if busy {
			time.Sleep(gatherFor)
		}
	}
}

func (r *Redis) receive(topic string) {
	report := r.reporter("reading")
	var last string
	for r.closing.Err() == nil {
		var err error
		if last == "" {
			last, err = r.newest(topic)
		} else {
			last, err = r.deliverAfter(topic, last)
		}
		report(err)
	}
}

func (r *Redis) newest(topic string) (string, error) {
	found, err := r.client.XRevRangeN(r.closing, streamKey(topic), "+", "-", 1).Result()
	switch {
	case err != nil:
		return "", err
	case len(found) == 0:
		return beginning, nil
	}
	return found[0].ID, nil
}

// deliverAfter waits for the messages that follow an id, and returns the id to go on from.
func (r *Redis) deliverAfter(topic, last string) (string, error) {
	streams, err := r.client.XRead(r.closing, &redis.XReadArgs{Streams: []string{streamKey(topic), last}, Count: backlog / 2, Block: blockFor}).Result()
	if errors.Is(err, redis.Nil) {
		// A stream that was made anew, on a server whose clock is behind, may never pass the old id.
		since, err := r.client.XRangeN(r.closing, streamKey(topic), last, "+", 1).Result()
		if err == nil && len(since) == 0 {
			last = beginning
		}
		return last, err
	}
	for _, stream := range streams {
		for _, item := range stream.Messages {
			last = item.ID
			key := r.key.Load()
			if key == nil || item.Values["sender"] == r.sender {
				continue
			}
			if message, err := decode(*key, topic, item); err == nil {
				r.local.Publish(topic, message)
			} else if !r.warned.Swap(true) {
				r.log.Warn("skipping Redis messages that this deployment did not write", "id", item.ID, "error", err)
			}
		}
	}
	return last, err
}

// reporter returns a function that logs when failures begin and end, and pauses after each.
func (r *Redis) reporter(doing string) func(error) {
	failing := false
	return func(err error) {
		switch {
		case r.closing.Err() != nil:
			return
		case err != nil && !failing:
			r.log.Warn("Redis is unavailable; replicas catch up without it, more slowly", "while", doing, "error", err)
		case err == nil && failing:
			r.log.Info("Redis is back", "while", doing)
		}
		if failing = err != nil; failing {
			r.failures.Add(r.closing, 1)
			_ = pause.For(r.closing, retryAfter)
		}
	}
}

func streamKey(topic string) string { return "reins:" + topic }

func (r *Redis) encode(message outgoing) *redis.XAddArgs {
	var entries []byte
	if run := (&runtimev1.ReadJournalResponse{Entries: message.Entries}); proto.Size(run) <= entryBytes {
		if whole, err := proto.Marshal(run); err == nil {
			entries = whole
		}
	}
	position := strconv.FormatInt(message.Position, 10)
	sealed := seal(*r.key.Load(), label(message.topic, message.JournalID, position), entries)
	return &redis.XAddArgs{
		Stream: streamKey(message.topic), MaxLen: streamLength, Approx: true,
		Values: []any{"sender", r.sender, "journal", message.JournalID, "position", position, "entries", sealed},
	}
}

// label is the part of a message that is authenticated but not hidden.
func label(topic, journal, position string) string { return topic + " " + journal + " " + position }

func decode(key []byte, topic string, item redis.XMessage) (Message, error) {
	field := func(name string) string {
		value, _ := item.Values[name].(string)
		return value
	}
	entries, err := unseal(key, label(topic, field("journal"), field("position")), []byte(field("entries")))
	if err != nil {
		return Message{}, err
	}
	position, err := strconv.ParseInt(field("position"), 10, 64)
	var run runtimev1.ReadJournalResponse
	err = errors.Join(err, proto.Unmarshal(entries, &run))
	return Message{JournalID: field("journal"), Position: position, Entries: run.GetEntries()}, err
}
