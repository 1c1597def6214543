package fold_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/reins-dev/reins/services/runtime/fold"
)

// rounds is a view of results of a thousand tokens, one to a reply, of which the last twenty are protected.
func rounds(count int, edit func(*fold.View)) fold.View {
	view := fold.View{Budget: 150_000, LiveTokens: count * 1000, Replies: count, CacheSeen: true}
	for i := range count {
		view.Blocks = append(view.Blocks, fold.ViewBlock{
			ID: fmt.Sprint(i), Kind: fold.ToolResult, Tokens: 1000, FoldedTokens: 40, Replies: i + 1, Protected: i >= count-20,
		})
	}
	if edit != nil {
		edit(&view)
	}
	return view
}

func TestWhenEachPolicyFolds(t *testing.T) {
	idle := func(v *fold.View) { v.Idle = 6 * time.Minute }
	for name, test := range map[string]struct {
		policy fold.Policy
		view   fold.View
		want   int
	}{
		// Folding n results gains 96 n a call, for (20 + n) / 2 calls, and the rewrite costs 1.15 (19,000 + 40 n).
		"default, just before it pays": {fold.Default(), rounds(33, nil), 0},
		"default, once it pays":        {fold.Default(), rounds(34, nil), 14},
		"default, cold":                {fold.Default(), rounds(23, idle), 3},
		"default, cold, for a trifle":  {fold.Default(), rounds(21, idle), 0},
		"default, long-lived cache":    {fold.Default(), rounds(23, func(v *fold.View) { idle(v); v.Cache.TTL = time.Hour }), 0},
		"default, dear cache reads":    {fold.Default(), rounds(28, func(v *fold.View) { v.Cache = fold.Cache{Read: 1, Write: 2} }), 8},
		"default, no cache reported":   {fold.Default(), rounds(23, func(v *fold.View) { v.CacheSeen, v.ReportedTokens = false, 23_000 }), 3},
		"default, reported too large":  {fold.Default(), rounds(23, func(v *fold.View) { v.ReportedTokens = 151_000 }), 3},
		"ladder, under its threshold":  {fold.Ladder(), rounds(89, nil), 0},
		"ladder, at its threshold":     {fold.Ladder(), rounds(90, nil), 70},
		"ladder, no cache seen":        {fold.Ladder(), rounds(50, func(v *fold.View) { v.CacheSeen = false }), 30},
		"ladder, less than a step":     {fold.Ladder(), rounds(44, func(v *fold.View) { v.ReportedTokens = 100_000 }), 0},
		"ladder, over budget":          {fold.Ladder(), rounds(21, func(v *fold.View) { v.ReportedTokens = 151_000 }), 1},
		"ladder, cold":                 {fold.Ladder(), rounds(60, idle), 25},
		"none":                         {fold.None(), rounds(300, idle), 0},
	} {
		got := 0
		for _, command := range test.policy.Conduct(test.view) {
			got += len(command.IDs)
		}
		assert.Equal(t, test.want, got, name)
	}
}

func TestALargeCachedResultCountsTowardsTheRewrite(t *testing.T) {
	c := newTalk(t, nil)
	c.round("{}", filler(15_000))
	c.round("{}", filler(15_000))
	c.round("{}", "ok")
	assert.Nil(t, c.pass(fold.Conditions{}))
	assert.NotNil(t, c.pass(cold))
}

func TestMaskKeepsTenResults(t *testing.T) {
	c := newTalk(t, fold.Mask())
	c.work(13)
	assert.Len(t, c.pass(fold.Conditions{}).Digests, 3)
}

func TestTheProvidersCountIsCarriedForward(t *testing.T) {
	var view fold.View
	c := newTalk(t, conductor(func(v fold.View) []fold.Command { view = v; return nil }))
	c.work(9)
	sent := c.Report().LiveTokens + 500
	c.work(1)
	c.pass(fold.Conditions{Overhead: 500, Reported: 2 * sent})
	assert.Equal(t, 2*view.LiveTokens, view.ReportedTokens)

	assert.Nil(t, c.pass(fold.Conditions{Window: 20_000}))
	assert.Equal(t, fold.WindowFull, c.pass(fold.Conditions{Window: 20_000, Reported: 2 * sent}).Reason)
}

func TestStatusIsReported(t *testing.T) {
	c := newTalk(t, nil)
	c.work(30)
	c.pass(cold)
	assert.Contains(t, c.Report().Status.Text, "the cache has gone cold")

	c = newTalk(t, conductor(func(fold.View) []fold.Command { panic("oops") }))
	assert.Nil(t, c.pass(cold))
	assert.Equal(t, "the policy panicked: oops", c.Report().Status.Text)
}
