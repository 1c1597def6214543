package client

import (
	"context"
	"sync"
)

type outageKey struct{}

type outage struct {
	report func(cause error)

	mu   sync.Mutex
	down bool
}

// OnOutage returns a context whose retries, waits and feeds call report with the cause when they begin to wait for
// the server, and with nil when it has answered again. The calls alternate, and never overlap.
func OnOutage(ctx context.Context, report func(cause error)) context.Context {
	return context.WithValue(ctx, outageKey{}, &outage{report: report})
}

// observe is told how each attempt at a call ended.
func observe(ctx context.Context, err error) {
	o, ok := ctx.Value(outageKey{}).(*outage)
	if !ok || err != nil && !mayPass(err) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if down := err != nil; down != o.down {
		o.down = down
		o.report(err)
	}
}
