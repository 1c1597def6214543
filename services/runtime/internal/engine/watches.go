package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/pause"
	"github.com/reins-dev/reins/services/runtime/internal/changes"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/internal/site"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// How far apart the reports of a busy watch are, in the journal and on a caller's own stream.
const (
	slowestRecorded = 10 * time.Second
	slowestStreamed = time.Second
)

// WatchFiles reports the changes to a started agent's folder until ctx ends or the agent stops.
func (e *Engine) WatchFiles(ctx context.Context, key journal.Key, watch plan.Watch, send func(*runtimev1.WatchReport) error) error {
	news := e.Journal.Watch(key)
	defer news.Close()
	changed := news.Changed()
	agent, err := e.startedHere(ctx, key)
	if err != nil {
		return err
	}
	p, err := e.Plan(ctx, agent.Plan)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	var following sync.WaitGroup
	defer following.Wait()
	defer stop(nil)
	following.Go(func() {
		for ; ctx.Err() == nil; _ = pause.For(ctx, slowestStreamed) {
			select {
			case <-ctx.Done():
			case <-changed:
				changed = news.Changed()
				if now, err := e.Journal.Agent(ctx, key); err == nil && now.GetInstance() != agent.Instance {
					stop(fault.Field("agent", "%q was stopped", key.Agent))
				}
			}
		}
	})
	if err = e.watchSite(ctx, e.site(key.Tenant, agent.Instance, p), watch, slowestStreamed, send); ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watchSite opens a sandbox of its own, so that a watch keeps no harness alive and outlives a change of plan.
func (e *Engine) watchSite(ctx context.Context, s site.Site, watch plan.Watch, slowest time.Duration, send func(*runtimev1.WatchReport) error) error {
	if err := e.CheckPlan(s.Tenant, s.Plan); err != nil {
		return err
	}
	spec, err := s.Spec()
	if err != nil {
		return err
	}
	box, err := s.Open(ctx, spec)
	if err != nil {
		return err
	}
	defer box.Close()
	watcher, ok := box.(sandbox.Watcher)
	if !ok {
		return fault.Field("agent", "its sandbox provider cannot watch files")
	}
	return changes.Gather(ctx, slowest, func(ctx context.Context, report func(sandbox.Change)) error {
		return watcher.Watch(ctx, watch.Path, watch.Recursive, report)
	}, send)
}

// feed names a running watch. One that a new plan leaves as it was goes on.
type feed struct {
	plan.Watch
	root string
}

// keepWatching makes a site's watches those of its plan and its hooks, and waits until each new one has reported.
func (e *Engine) keepWatching(ctx context.Context, key journal.Key, s site.Site) {
	kept, err := passedOn(s)
	if err != nil {
		e.Log.Warn("the watches that hooks started were not read", "agent", key.Agent, "error", err)
	}
	for _, reported := range e.setWatches(key, s, withWatches(s.Plan.Workspace.Watches, kept.Watches)) {
		select {
		case <-reported:
		case <-ctx.Done():
		}
	}
}

func (e *Engine) stopWatching(id string) { e.setWatches(journal.Key{}, site.Site{ID: id}, nil) }

func (e *Engine) setWatches(key journal.Key, s site.Site, wanted []plan.Watch) (firstReports []<-chan struct{}) {
	all := &e.lifecycles
	all.mu.Lock()
	defer all.mu.Unlock()
	running := map[feed]context.CancelFunc{}
	for old, stop := range all.watching[s.ID] {
		if slices.Contains(wanted, old.Watch) && old.root == s.Plan.Workspace.Root {
			running[old] = stop
		} else {
			stop()
		}
	}
	for _, watch := range wanted {
		if name := (feed{watch, s.Plan.Workspace.Root}); running[name] == nil {
			ctx, stop := context.WithCancel(e.draining)
			first, reported := context.WithCancel(ctx)
			running[name], firstReports = stop, append(firstReports, first.Done())
			e.choreLocked(func() { e.feed(ctx, key, s, watch, reported) })
		}
	}
	if all.watching[s.ID] = running; len(running) == 0 {
		delete(all.watching, s.ID)
	}
	return firstReports
}

var errNotStarted = errors.New("the start is over")

// feed records a watch's reports. A watch that breaks off says why once, and is tried again.
func (e *Engine) feed(ctx context.Context, key journal.Key, s site.Site, watch plan.Watch, reported func()) {
	defer reported()
	var lastError string
	send := func(report *runtimev1.WatchReport) error {
		defer reported()
		report.Watch, lastError = watch.ID, report.Error
		return e.retry(ctx, func() error {
			_, err := e.Journal.Append(ctx, key, func(tx *journal.Tx) error {
				if tx.Agent.GetInstance() != s.ID {
					return errNotStarted
				}
				tx.Emit(report)
				return nil
			})
			return err
		})
	}
	for delay := 250 * time.Millisecond; ctx.Err() == nil; delay = min(2*delay, slowestRecorded) {
		err := e.watchSite(ctx, s, watch, slowestRecorded, send)
		if why := session.CleanPrompt(explain(err)); ctx.Err() == nil && why != lastError {
			err = send(&runtimev1.WatchReport{Error: why})
		}
		if errors.Is(err, errNotStarted) {
			return
		}
		_ = pause.For(ctx, delay)
	}
}

// rewatch brings an agent's watches in line with its plan, if this replica holds its files.
func (e *Engine) rewatch(key journal.Key) {
	e.chore(func() {
		_ = e.retry(e.draining, func() error {
			unlock, err := e.lifecycles.agents.lock(e.draining, key)
			if err != nil {
				return err
			}
			defer unlock()
			agent, p, err := e.agentAndPlan(e.draining, key)
			if err == nil && agent.Home == e.Replica {
				e.keepWatching(e.draining, key, e.site(key.Tenant, agent.Instance, p))
			}
			return err
		})
	})
}

func (e *Engine) resumeWatches(ctx context.Context) error {
	agents, err := e.Journal.AllAgents(ctx)
	for _, agent := range agents {
		if agent.State.Home == e.Replica {
			e.rewatch(agent.Key)
		}
	}
	return err
}
