// Package pause waits between attempts.
package pause

import (
	"context"
	"time"
)

// For waits for some time, or until ctx ends, and returns ctx's error.
func For(ctx context.Context, d time.Duration) error { return Unless(ctx, d, nil) }

// Unless is For, cut short by a signal.
func Unless(ctx context.Context, d time.Duration, signal <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-signal:
	case <-time.After(d):
	}
	return ctx.Err()
}
