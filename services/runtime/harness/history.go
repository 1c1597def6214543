package harness

import (
	"context"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// History is what a Turn offers a harness that keeps its conversation in the journal.
type History interface {
	// Replay visits the conversation's entries after a position, up to the turn's present.
	Replay(ctx context.Context, after int64, visit func(*runtimev1.Entry) error) error
	// Memo gives the next Reply or Conclude a value to record with the model's message.
	Memo(value string)
	// Fold records a change to what the model is sent.
	Fold(ctx context.Context, folded *runtimev1.ContextFolded) error
}
