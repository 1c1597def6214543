package harness

import "context"

// Meter holds a turn to its budget. A harness that calls a model itself puts each call between the two methods.
// A child harness leaves that to the sandbox's proxy, by using a key from Layout.ModelKeys.
// After an error from either, the turn is over or no longer this Run's.
type Meter interface {
	// BeforeModel counts a request, which may be made only if it succeeds. An empty model is the turn's own.
	BeforeModel(ctx context.Context, model string) error
	// AfterModel counts what a request consumed. It does so even if ctx has ended.
	AfterModel(ctx context.Context, usage Usage) error
}
