package fold_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/fold"
)

const roomy = 1 << 30

func longTalk(b *testing.B, blocks int) *talk {
	c := newTalk(b, nil)
	for i := range blocks / 2 {
		c.round(fmt.Sprintf(`{"path":"src/file%d.go"}`, i), filler(250))
	}
	return c
}

// BenchmarkPass is a pass over 10,000 blocks of which none is frozen, so that it folds all the results.
func BenchmarkPass(b *testing.B) {
	c := longTalk(b, 10_000)
	conditions := fold.Conditions{Window: roomy}
	require.Greater(b, len(c.Pass(conditions).Digests), 4900)
	for b.Loop() {
		c.Pass(conditions)
	}
}

// BenchmarkFirstPass also makes the 10,000 digests, which a running conversation makes a few at a time.
func BenchmarkFirstPass(b *testing.B) {
	for b.Loop() {
		b.StopTimer()
		c := longTalk(b, 10_000)
		b.StartTimer()
		c.Pass(fold.Conditions{Window: roomy})
	}
}

// BenchmarkStep is all that the engine does for one model call, folding included.
func BenchmarkStep(b *testing.B) {
	for _, frozen := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint("after ", frozen, " blocks"), func(b *testing.B) {
			c := longTalk(b, frozen)
			conditions := fold.Conditions{Window: roomy, Idle: time.Hour}
			c.pass(conditions)
			c.pass(conditions)
			result := filler(250)
			for b.Loop() {
				c.round(`{"command":"make"}`, result)
				c.pass(conditions)
				c.Request()
			}
		})
	}
}
