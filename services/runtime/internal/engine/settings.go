package engine

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// loadSettings tells the harness how this turn differs from the plan.
func (r *run) loadSettings(ctx context.Context) error {
	r.info.Subagents = r.turn.Lineage.GetSubagents()
	if r.turn.Settings == 0 {
		return nil
	}
	entry, err := r.Journal.Entry(ctx, r.turn.Settings)
	settings := journal.First(entry, (*runtimev1.Event).GetSessionConfigured).GetSettings()
	r.info.Cwd, r.info.Model, r.info.SystemPrompt = settings.GetCwd(), settings.GetModel(), settings.GetSystemPrompt()
	return err
}
