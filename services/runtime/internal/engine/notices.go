package engine

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func (e *Engine) tellNotices(key journal.Key, box sandbox.Sandbox) { e.tell(key, box.Notices()...) }

// tell records notices that belong to no turn.
func (e *Engine) tell(key journal.Key, notices ...sandbox.Notice) {
	if len(notices) > 0 {
		e.record(key, noticing("", notices))
	}
}

func noticing(turnID string, notices []sandbox.Notice) journal.Command {
	return func(tx *journal.Tx) error {
		for _, notice := range notices {
			tx.Emit(&runtimev1.Noticed{TurnId: turnID, Notice: &runtimev1.Notice{
				Cause: string(notice.Kind), Subject: session.CleanPrompt(notice.Subject), Message: session.CleanPrompt(notice.Message),
			}})
		}
		return nil
	}
}

// reportNotices is not fenced: what a command did to the workspace must be told even if its turn was cancelled.
func (r *run) reportNotices(ctx context.Context) {
	notices := r.instance.sandbox.Notices()
	if len(notices) == 0 {
		return
	}
	ctx = r.outlasting(ctx)
	err := r.retry(ctx, func() error {
		_, err := r.Journal.Append(ctx, r.key, noticing(r.turn.Id, notices))
		return err
	})
	if err != nil {
		r.Log.ErrorContext(ctx, "a sandbox's notices were not recorded", "agent", r.key.Agent, "notices", notices, "error", err)
	}
}
