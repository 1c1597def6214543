package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/reins-dev/reins/bench/cycle"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// delivery is when a watcher got an event, and a hash of its bytes.
type delivery struct {
	at   int64 // A time.Time holds a pointer, and the collector would scan a million of them.
	hash uint64
}

// watchRaw fills deliveries without decoding, since a thousand decoders would take more of the cores than the server.
func (b *bench) watchRaw(ctx context.Context, running *errgroup.Group, deliveries []delivery, seen func([]byte) uint64) error {
	stream, err := b.Inbox.WatchInbox(ctx, &supervisev1.WatchInboxRequest{})
	if err == nil {
		_, err = stream.Header()
	}
	if err != nil {
		return err
	}
	running.Go(func() error {
		var raw emptypb.Empty
		for i := range deliveries {
			if err := stream.RecvMsg(&raw); err != nil {
				return err
			}
			deliveries[i] = delivery{time.Now().UnixNano(), seen(raw.ProtoReflect().GetUnknown())}
		}
		return nil
	})
	return nil
}

// watchers times each delivery from the event's own stamp, which is taken just before its commit.
func (b *bench) watchers() error {
	const watchers, perSecond, events = 1000, 200, 1000
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	deliveries, seed := make([]delivery, watchers*events), maphash.MakeSeed()
	var sent [][]byte
	var running errgroup.Group
	for watcher := range watchers {
		err := b.watchRaw(ctx, &running, deliveries[watcher*events:][:events], func(wire []byte) uint64 {
			if watcher == 0 {
				sent = append(sent, wire)
			}
			return maphash.Bytes(seed, wire)
		})
		if err != nil {
			return err
		}
	}
	// A ticker would drop ticks just when the watchers take all the cores, and so ease the load.
	began := time.Now()
	for i := range time.Duration(events) {
		time.Sleep(time.Until(began.Add(i * time.Second / perSecond)))
		running.Go(func() error {
			_, err := b.Runtime.CreateAsk(ctx, &runtimev1.CreateAskRequest{Agent: "asker", Prompt: "May I?"})
			if err != nil {
				stop()
			}
			return err
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	var delays []time.Duration
	for i, wire := range sent {
		var reply supervisev1.WatchInboxResponse
		if err := proto.Unmarshal(wire, &reply); err != nil {
			return err
		}
		for watcher := range watchers {
			got := deliveries[watcher*events+i]
			if got.hash != deliveries[i].hash {
				return fmt.Errorf("watcher %d got another event than %v", watcher, &reply)
			}
			delays = append(delays, time.Unix(0, got.at).Sub(reply.GetEvent().GetAt().AsTime()))
		}
	}
	say("1,000 watchers at 200 events/s", "%s", cycle.Spread(delays))
	return nil
}

func (b *bench) catchUp() error {
	events := min(b.parked, 300_000)
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	began := time.Now()
	feed, err := b.WatchInbox(ctx, &supervisev1.WatchInboxRequest{Cursor: "0"})
	for read := 0; err == nil && read < events; read++ {
		_, err = feed.Next()
	}
	if err != nil {
		return err
	}
	say("a feed catching up over gRPC", "%.0f events/s", float64(events)/time.Since(began).Seconds())

	began = time.Now()
	body, err := b.Web.Open(ctx, http.MethodGet, "/events?cursor=0", "", "Accept", "text/event-stream")
	if err != nil {
		return err
	}
	defer body.Close()
	lines := bufio.NewScanner(body)
	for read := 0; read < events; {
		if !lines.Scan() {
			return cmp.Or(lines.Err(), fmt.Errorf("the feed ended after %d events", read))
		}
		if bytes.HasPrefix(lines.Bytes(), []byte("data: ")) {
			read++
		}
	}
	say("a feed catching up over SSE", "%.0f events/s", float64(events)/time.Since(began).Seconds())
	return nil
}
