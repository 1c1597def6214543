package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/reins-dev/reins/bench/cycle"
	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv/deployment"
)

const connections = 4

// flood submits turns on a schedule that no answer changes, and heeds no hint. Times count from when a call was due.
func flood(ctx context.Context, to *deployment.Deployment, perSecond float64, length time.Duration) (failure error) {
	var clients [connections]*client.Client
	for i := range clients {
		if clients[i], failure = client.Dial(to.GRPC, to.AdminToken); failure != nil {
			return failure
		}
		defer clients[i].Close()
	}
	var mu sync.Mutex
	var accepted, refused []time.Duration
	var calls sync.WaitGroup
	began, count := time.Now(), int(perSecond*length.Seconds())
	for i := range count {
		due := began.Add(time.Duration(float64(i) / perSecond * float64(time.Second)))
		time.Sleep(time.Until(due))
		calls.Go(func() {
			_, err := clients[i%connections].Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{Agent: "bench", Session: "flood-" + strconv.Itoa(i), Text: cycle.Prompt})
			took := time.Since(due)
			mu.Lock()
			defer mu.Unlock()
			if refusal, _ := errors.AsType[*client.Error](err); err == nil {
				accepted = append(accepted, took)
			} else if errors.Is(err, client.Overloaded) && refusal.RetryAfter > 0 {
				refused = append(refused, took)
			} else {
				failure = fmt.Errorf("a call was neither taken nor refused with a hint: %w", err)
			}
		})
	}
	calls.Wait()
	took := time.Since(began)
	say("offered", "%.0f turns/s for %s; the last answer came after %s", perSecond, length, took.Round(time.Millisecond))
	say("accepted", "%.0f/s, %d: %s", float64(len(accepted))/took.Seconds(), len(accepted), cycle.Spread(accepted))
	say("overloaded", "%.0f/s, %d: %s", float64(len(refused))/took.Seconds(), len(refused), cycle.Spread(refused))
	return failure
}
