package engine

import (
	"context"
	"time"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/pause"
)

// retry repeats an operation for as long as the store is unavailable, so that an outage loses no tool's result.
func (e *Engine) retry(ctx context.Context, operation func() error) error {
	for delay := 20 * time.Millisecond; ; delay = min(2*delay, time.Second) {
		err := operation()
		if ctx.Err() != nil && err != nil {
			return ctx.Err()
		}
		if !fault.Is(err, fault.Unavailable) {
			return err
		}
		e.Log.DebugContext(ctx, "the store is unavailable", "error", err)
		_ = pause.For(ctx, delay)
	}
}
