package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// watchers times each delivery from the event's own stamp, which is taken just before its commit.
func (b *bench) watchers() error {
	const watchers, perSecond, events = 1000, 200, 1000
	ctx, stop := context.WithCancel(b.ctx)
	defer stop()
	delays := make([]time.Duration, watchers*events)
	var running errgroup.Group
	for mine := range slices.Chunk(delays, events) {
		feed, err := b.WatchInbox(ctx, &supervisev1.WatchInboxRequest{})
		if err != nil {
			return err
		}
		running.Go(func() error {
			for i := range mine {
				event, err := feed.Next()
				if err != nil {
					return err
				}
				mine[i] = time.Since(event.At.AsTime())
			}
			return nil
		})
	}
	ticks := time.NewTicker(time.Second / perSecond)
	defer ticks.Stop()
	for range events {
		<-ticks.C
		running.Go(func() error {
			_, err := b.Runtime.CreateAsk(ctx, &runtimev1.CreateAskRequest{Agent: "asker", Prompt: "May I?"})
			if err != nil {
				stop()
			}
			return err
		})
	}
	err := running.Wait()
	slices.Sort(delays)
	say("1,000 watchers at 200 events/s", "p50 %s, p99 %s", delays[len(delays)/2].Round(time.Millisecond), delays[len(delays)*99/100].Round(time.Millisecond))
	return err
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
