// Package pause waits between attempts.
package pause

import (
	"context"
	"time"
)

// For waits for some time, or until ctx ends, and returns ctx's error.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
