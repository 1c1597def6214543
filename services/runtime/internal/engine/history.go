package engine

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

var _ harness.History = (*run)(nil)

func (r *run) Replay(ctx context.Context, after int64, visit func(*runtimev1.Entry) error) error {
	return r.replay(ctx, r.view.Load().session, after, visit)
}

// replay visits a session's entries since its last reset, up to those that a state has seen.
func (e *Engine) replay(ctx context.Context, state *runtimev1.SessionState, after int64, visit func(*runtimev1.Entry) error) error {
	for after = max(after, state.ResetAt); after < state.Last; {
		var entries []*runtimev1.Entry
		err := e.retry(ctx, func() (err error) {
			entries, err = e.Journal.SessionAfter(ctx, state, after)
			return err
		})
		if err != nil || len(entries) == 0 {
			return err
		}
		for _, entry := range entries {
			if after = entry.Position; after > state.Last {
				return nil
			}
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) Memo(value string) { r.memo = value }

func (r *run) Fold(ctx context.Context, folded *runtimev1.ContextFolded) error {
	folded.TurnId = r.turn.Id
	return r.write(ctx, func(tx *journal.Tx) error {
		tx.Emit(folded)
		return nil
	})
}

// Context reports what is folded in a session's conversation.
func (e *Engine) Context(ctx context.Context, state *runtimev1.SessionState) (*runtimev1.SessionContext, error) {
	var planned int64
	report, err := native.Report(func(visit func(*runtimev1.Entry) error) error {
		return e.replay(ctx, state, 0, func(entry *runtimev1.Entry) error {
			if started := journal.First(entry, (*runtimev1.Event).GetTurnStarted); started != nil {
				planned = started.Plan
			}
			return visit(entry)
		})
	})
	if err != nil || planned == 0 {
		return report, err
	}
	p, err := e.Plan(ctx, planned)
	if err == nil && p.Fold.Policy != "" {
		report.Policy = p.Fold.Policy
	}
	return report, err
}
