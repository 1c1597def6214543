package native

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/plan"
)

func TestFoldingUsesTheModelsPrices(t *testing.T) {
	p, usual := &plan.Plan{}, fold.UsualCache()
	p.Harness.Model.Prices = map[string]plan.Price{"dear": {Input: "4", CacheRead: "2", CacheWrite: "8"}, "vague": {Input: "4"}}
	for model, want := range map[string]fold.Cache{
		"dear": {Read: 0.5, Write: 2, TTL: usual.TTL}, "gpt-5.5": {Read: 0.1, Write: 1, TTL: usual.TTL}, "vague": usual, "unknown": usual,
	} {
		assert.Equal(t, want, (&loop{Plan: p, ModelName: model, Cache: usual}).cache(), model)
	}
}
