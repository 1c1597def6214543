// Package replay runs recorded conversations through the fold engine, and prices the requests that it would have
// sent. The model's replies are the recorded ones, so a replay says nothing of whether a task would still succeed.
package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/reins-dev/reins/services/runtime/fold"
)

// Options are the terms of a replay.
type Options struct {
	// Window is the model's context window in tokens, and 200,000 if it is 0.
	Window int
	// BoundThinking treats all thinking as bound to its prefix.
	BoundThinking bool
}

// Result is what a policy would have sent.
type Result struct {
	Policy string `json:"policy"`
	Calls  int    `json:"calls"`
	// Tokens is the input of all calls, and Peak that of the largest.
	Tokens int `json:"tokens"`
	// Cost is in plain input tokens, at the prices of fold.UsualCache.
	Cost float64 `json:"cost"`
	Peak int     `json:"peak"`
	// Misses is Missed as a share of Reused: of the paths and identifiers that calls took from earlier in the
	// conversation, those that the request did not show.
	Misses      float64 `json:"misses"`
	Reused      int     `json:"reused"`
	Missed      int     `json:"missed"`
	Layers      int     `json:"layers"`
	Compactions int     `json:"compactions"`
	// Sizes holds the input of each call.
	Sizes []int `json:"-"`
}

// Run replays each conversation from a cold cache, and adds up the results.
func Run(conversations []Conversation, policy fold.Policy, options Options) (Result, error) {
	result := Result{Policy: policy.ID()}
	for i, conversation := range conversations {
		if err := result.add(conversation, fold.New(policy), options); err != nil {
			return Result{}, fmt.Errorf("conversation %d: %w", i+1, err)
		}
	}
	if result.Reused > 0 {
		result.Misses = float64(result.Missed) / float64(result.Reused)
	}
	return result, nil
}

func (r *Result) add(conversation Conversation, engine *fold.Engine, options Options) error {
	conditions := fold.Conditions{Window: options.Window, Cache: fold.UsualCache()}
	model := newProvider(conversation.System)
	conditions.Overhead = model.system
	var last time.Time
	for _, step := range conversation.Steps {
		if step.Role == fold.Assistant {
			if conditions.Idle = 0; !last.IsZero() && !step.At.IsZero() {
				conditions.Idle = step.At.Sub(last)
			}
			last = step.At
			if layer := engine.Pass(conditions); layer != nil {
				if err := engine.Apply(layer); err != nil {
					return err
				}
				if r.Layers++; layer.Compaction != nil {
					r.Compactions++
				}
			}
			size, cached := model.receive(engine.Request(), conditions.Idle > conditions.Cache.TTL)
			conditions.CacheSeen = conditions.CacheSeen || cached > 0
			r.Calls++
			r.Tokens += size
			r.Cost += conditions.Cache.Read*float64(cached) + conditions.Cache.Write*float64(size-cached)
			r.Peak = max(r.Peak, size)
			r.Sizes = append(r.Sizes, size)
			reused, missed := model.reuse(step.Blocks)
			r.Reused += reused
			r.Missed += missed
			step.Blocks = slices.Clone(step.Blocks)
			for i := range step.Blocks {
				step.Blocks[i].Bound = options.BoundThinking && step.Blocks[i].Kind == fold.Thinking
			}
		}
		if err := engine.Append(step.Message); err != nil {
			return err
		}
		model.remember(step.Blocks)
	}
	return nil
}
