package harness

import (
	"context"
	"time"
)

// Team is what the engine's Turn also offers, for the tools that reach beyond their own turn.
type Team interface {
	// Delegate gives a begun step to one of the plan's sub-agents, whose last words become the step's result.
	// On success it ends Run's context; Run is called again when the step has that result.
	Delegate(ctx context.Context, step Step, subagent, task string) error
	// HandOff finishes a begun step, completes the turn and starts one of another agent. On success it ends
	// Run's context.
	HandOff(ctx context.Context, step Step, agent, message string) error
	// Remember keeps a fact in the plan's namespace.
	Remember(ctx context.Context, text string) error
	// Recall returns the facts that best match a query's words.
	Recall(ctx context.Context, query string, most int) ([]Memory, error)
}

// Memory is a fact that an agent has kept.
type Memory struct {
	Text string    `json:"text"`
	At   time.Time `json:"at"`
}
