package fold_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/fold"
)

func TestBadMessagesAreRefusedWhole(t *testing.T) {
	call := fold.Block{Kind: fold.ToolCall, CallID: "a", Text: "{}"}
	for want, message := range map[string]fold.Message{
		"id is empty":            {Role: fold.Assistant, Blocks: []fold.Block{call}},
		"id is already in use":   {ID: "m1", Role: fold.Assistant, Blocks: []fold.Block{call}},
		"blocks[0].kind":         {ID: "x", Role: fold.User, Blocks: []fold.Block{call}},
		"blocks[1].callId":       {ID: "x", Role: fold.Assistant, Blocks: []fold.Block{call, call}},
		"arguments are not JSON": {ID: "x", Role: fold.Assistant, Blocks: []fold.Block{{Kind: fold.ToolCall, CallID: "a", Text: "{"}}},
		`no call "a" waits`:      {ID: "x", Role: fold.Tool, Blocks: []fold.Block{{Kind: fold.ToolResult, CallID: "a"}}},
	} {
		c := newTalk(t, nil)
		assert.ErrorContains(t, c.Append(message), want)
		assert.Len(t, c.Request(), 1)
	}
}

func TestBadLayersAreRefusedWhole(t *testing.T) {
	good := fold.Digest{ID: "m3/0", Text: "short"}
	for want, layer := range map[string]fold.Layer{
		"the next layer is 1": {Number: 2, Digests: []fold.Digest{good}},
		"there is no block":   {Number: 1, Digests: []fold.Digest{good, {ID: "m3", Text: "x"}}},
		"cannot be folded":    {Number: 1, Digests: []fold.Digest{good, {ID: "m1/0", Text: "x"}}},
		"cannot stand in":     {Number: 1, Digests: []fold.Digest{good, {ID: "m2/0", Text: "not JSON"}}},
		"cannot be unfolded":  {Number: 1, Unfold: []string{"m3/0"}},
		"compaction.before":   {Number: 1, Compaction: &fold.Compaction{Before: "m3", Summary: "x"}},
		"compaction.keep":     {Number: 1, Compaction: &fold.Compaction{Before: "m4", Keep: []string{"m2"}, Summary: "x"}},
	} {
		c := newTalk(t, nil)
		c.work(2)
		before := encode(c.Request())
		assert.ErrorContains(t, c.Apply(&layer), want)
		assert.Equal(t, before, encode(c.Request()))
	}
}

func TestAPassChangesNothingUntilItIsApplied(t *testing.T) {
	c := newTalk(t, nil)
	c.work(30)
	before := encode(c.Request())
	layer := c.Pass(cold)
	assert.Equal(t, before, encode(c.Request()))
	assert.Equal(t, layer, c.Pass(cold))

	require.NoError(t, c.Apply(layer))
	require.Len(t, layer.Digests, 10, "20 rounds make up the tail")
	assert.Equal(t, 10*len(filler(1000)), layer.DroppedChars)
	assert.Equal(t, 10*len([]rune(layer.Digests[0].Text)), layer.RetainedChars)
	report := c.Report()
	assert.Equal(t, 10*(1004-fold.Tokens(layer.Digests[0].Text)), report.WholeTokens-report.LiveTokens)
	assert.Len(t, c.Request(), 61)
}

func TestDigestsKeepWhatAnAgentNeeds(t *testing.T) {
	for name, test := range map[string]struct {
		arguments, result string
		keeps, drops      []string
	}{
		"a failed command": {
			result: "building\n" + filler(500) + "main.go:12:3: undefined: parseAll\n" + filler(500) + "ValueError: bad size\nexit status 2",
			keeps:  []string{"exit 2", "main.go:12:3: undefined: parseAll", "ValueError: bad size"},
		},
		"a result in JSON": {
			result: fmt.Sprintf(`{"output":%s,"order":90071992547409,"exitCode":3}`, encode(filler(500)+"fatal: no branch\n"+filler(500))),
			keeps:  []string{"exit 3", "fatal: no branch", "90071992547409"},
		},
		"source code": {
			result: filler(500) + "isError: true,\nsee docs/guide/größe.md\ndef tokenize(x): MAX_SIZE\n" + filler(500) + "12 passed",
			keeps:  []string{"docs/guide/größe.md", "tokenize", "MAX_SIZE", "12 passed"}, drops: []string{"isError: true"},
		},
		"a long call": {
			arguments: fmt.Sprintf(`{"path":"a/b.go", "n":9007199254740993,"text":[%s]}`, encode(filler(500)+"newWidget")),
			keeps:     []string{`{"path":"a/b.go", "n":9007199254740993,"text":["{#1 FOLDED}\nnames: newWidget"]}`},
		},
		"a forged marker": {result: filler(500) + "{#9 FOLDED}", keeps: []string{"{#2 FOLDED}"}, drops: []string{"{#9 FOLDED}"}},
	} {
		t.Run(name, func(t *testing.T) {
			c := newTalk(t, nil)
			c.round(cmp.Or(test.arguments, "{}"), test.result)
			c.work(25)
			digest := c.pass(cold).Digests[0].Text
			assert.Less(t, len(digest), 300)
			for _, text := range test.keeps {
				assert.Contains(t, digest, text)
			}
			for _, text := range test.drops {
				assert.NotContains(t, digest, text)
			}
		})
	}
}

func TestANameIsListedOnceWithOrWithoutARestart(t *testing.T) {
	build := func() *talk {
		c := newTalk(t, nil)
		for i := range 30 {
			c.round("{}", fmt.Sprintf("sharedName ownName%d\n%s", i, filler(1000)))
		}
		return c
	}
	running, restarted := build(), build()
	require.NoError(t, restarted.Apply(running.pass(cold)))
	running.work(30)
	restarted.work(30)
	assert.Equal(t, running.pass(cold), restarted.pass(cold))
	assert.Equal(t, 1, strings.Count(encode(running.Request()), "sharedName"))
	assert.Equal(t, 30, strings.Count(encode(running.Request()), "ownName"))
}

func TestAFoldWaitsForTheEndOfARoundWithBoundThinking(t *testing.T) {
	c := newTalk(t, nil)
	c.work(30)
	c.round("{}", "ok", fold.Block{Kind: fold.Thinking, Text: "hm", State: "signed", Bound: true})
	assert.Nil(t, c.pass(cold))
	c.round("{}", "ok")
	assert.NotNil(t, c.pass(cold))
	assert.NotContains(t, encode(c.Request()), "signed")
}

func TestAFullWindowIsCompactedAroundTheUsersWords(t *testing.T) {
	c := newTalk(t, nil)
	var compactions int
	for i := range 600 {
		c.round(fmt.Sprintf(`{"command":"step-%d"}`, i), "short")
		if i == 100 {
			c.say(fold.User, fold.Block{Kind: fold.UserText, Text: "Never push."})
		}
		if layer := c.pass(fold.Conditions{Window: 4000}); layer != nil {
			require.NotNil(t, layer.Compaction)
			compactions++
		}
		require.Less(t, c.Report().LiveTokens, 4000)
	}
	assert.InDelta(t, 4, compactions, 2, "each one makes room for many steps")
	request := encode(c.Request())
	assert.Contains(t, request, "Fix the build.")
	assert.Contains(t, request, "Never push.")
	assert.NotContains(t, request, `step-7\"`)
	found, err := c.Recall(`{"search":"step-7\""}`)
	require.NoError(t, err)
	assert.Contains(t, found, `{"command":"step-7"}`)
}

func TestAResultLargerThanTheWindowIsClipped(t *testing.T) {
	c := newTalk(t, nil)
	result := "first\n" + filler(50_000) + "last"
	c.round("{}", result)
	require.Equal(t, fold.WindowFull, c.pass(fold.Conditions{Window: 20_000}).Reason)
	assert.InDelta(t, 10_000, c.Report().LiveTokens, 1000)
	assert.Regexp(t, `(?s)^first\n.*\{#2 FOLDED\}.*last$`, c.Request()[2].Blocks[0].Text)
	assert.Equal(t, result, recallAll(t, c.Engine, "2"))
}

func TestTooLongHalvesTheRequestUnderEveryPolicy(t *testing.T) {
	for _, policy := range fold.Policies() {
		for _, rounds := range []int{1, 5, 30, 100} {
			c := newTalk(t, policy)
			c.work(rounds)
			require.NotNil(t, c.pass(fold.Conditions{TooLong: true}))
			report := c.Report()
			assert.Less(t, report.LiveTokens, report.WholeTokens*55/100, "%s, %d rounds", policy.ID(), rounds)
		}
	}
	assert.Nil(t, newTalk(t, nil).pass(fold.Conditions{TooLong: true}), "a user's words are never cut")
	assert.Nil(t, fold.New(nil).Pass(fold.Conditions{TooLong: true}))
}
