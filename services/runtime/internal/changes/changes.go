// Package changes gathers the changes that a watch sees into few, small reports.
package changes

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const (
	mostPaths = 100
	// mostBytes bounds a report whose paths are long.
	mostBytes = 32 << 10
	// soonest is how long the first change waits for others.
	soonest = 50 * time.Millisecond
)

// Gather runs a watch and sends what it sees, until either fails. While changes keep coming, the time between
// reports doubles up to slowest. A slow send never holds the watch up or makes a report larger.
func Gather(ctx context.Context, slowest time.Duration, watch func(context.Context, func(sandbox.Change)) error, send func(*runtimev1.WatchReport) error) error {
	b := &batch{filled: make(chan struct{}, 1)}
	watching, stop := context.WithCancelCause(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer stop(nil)
	running.Go(func() { stop(cmp.Or(watch(watching, b.add), errors.New("the watch has ended"))) })
	for gap, sent := soonest, (time.Time{}); watching.Err() == nil; sent = time.Now() {
		select {
		case <-b.filled:
		case <-watching.Done():
		}
		if gap = min(2*gap, slowest); time.Since(sent) > gap {
			gap = soonest
		}
		if !b.ready() {
			_ = pause.For(watching, gap)
		}
		for _, report := range b.take() {
			if err := send(report); err != nil {
				return err
			}
		}
	}
	return context.Cause(watching)
}

type batch struct {
	filled chan struct{}

	mu      sync.Mutex
	isReady bool
	report  *runtimev1.WatchReport
	byPath  map[string]*runtimev1.FileChange
	size    int
}

func (b *batch) add(change sandbox.Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case b.filled <- struct{}{}:
	default:
	}
	if change.Type == sandbox.Ready {
		b.isReady = true
		return
	}
	if b.report == nil {
		b.report, b.byPath, b.size = &runtimev1.WatchReport{}, map[string]*runtimev1.FileChange{}, 0
	}
	path := strings.ToValidUTF8(change.Path, "\uFFFD")
	switch known := b.byPath[path]; {
	case change.Type == sandbox.Overflowed, known == nil && (len(b.byPath) == mostPaths || b.size > mostBytes):
		b.report.Overflowed = true
	case known == nil:
		b.byPath[path] = &runtimev1.FileChange{Type: string(change.Type), Path: path}
		b.report.Changes, b.size = append(b.report.Changes, b.byPath[path]), b.size+len(path)
	// A file that was made and then written is still new, and a write says more than a change of mode.
	case change.Type == sandbox.Created, change.Type == sandbox.Removed, known.Type == string(sandbox.ModeChanged):
		known.Type = string(change.Type)
	}
}

func (b *batch) ready() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.isReady
}

func (b *batch) take() (reports []*runtimev1.WatchReport) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.isReady {
		reports = append(reports, &runtimev1.WatchReport{Ready: true})
	}
	if b.report != nil {
		reports = append(reports, b.report)
	}
	select {
	case <-b.filled:
	default:
	}
	b.isReady, b.report = false, nil
	return reports
}
