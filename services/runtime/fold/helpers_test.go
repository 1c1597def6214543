package fold_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/fold"
)

var cold = fold.Conditions{Idle: time.Hour}

// talk builds a conversation in an engine.
type talk struct {
	*fold.Engine
	t     require.TestingT
	count int
}

func newTalk(t require.TestingT, policy fold.Policy) *talk {
	c := &talk{Engine: fold.New(policy), t: t}
	c.say(fold.User, fold.Block{Kind: fold.UserText, Text: "Fix the build."})
	return c
}

func (c *talk) say(role fold.Role, blocks ...fold.Block) {
	c.count++
	require.NoError(c.t, c.Append(fold.Message{ID: "m" + strconv.Itoa(c.count), Role: role, Blocks: blocks}))
}

// round adds a reply that ends with one call, and the call's result.
func (c *talk) round(arguments, result string, before ...fold.Block) {
	c.say(fold.Assistant, append(before, fold.Block{Kind: fold.ToolCall, CallID: "c", Tool: "shell", Text: arguments})...)
	c.say(fold.Tool, fold.Block{Kind: fold.ToolResult, CallID: "c", Text: result})
}

// work adds rounds of about a thousand tokens each.
func (c *talk) work(rounds int) {
	for range rounds {
		c.round(`{"command":"make"}`, filler(1000))
	}
}

func (c *talk) pass(conditions fold.Conditions) *fold.Layer {
	layer := c.Pass(conditions)
	if layer != nil {
		require.NoError(c.t, c.Apply(layer))
	}
	return layer
}

func filler(tokens int) string {
	return strings.Repeat("so it goes on and on, as it will do too\n", tokens/10)
}

func encode(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

var cutNote = regexp.MustCompile(`\n\[Cut\. For more, repeat with offset (\d+)\.\]$`)

// recallAll follows the offsets, as an agent would, to the end of a block.
func recallAll(t require.TestingT, engine *fold.Engine, code string) string {
	var all strings.Builder
	for offset := "0"; ; {
		text, err := engine.Recall(fmt.Sprintf(`{"code":%q,"offset":%s}`, code, offset))
		require.NoError(t, err)
		require.Less(t, len(text), 8100)
		note := cutNote.FindStringSubmatch(text)
		if note == nil {
			return all.String() + text
		}
		all.WriteString(strings.TrimSuffix(text, note[0]))
		offset = note[1]
	}
}

// conductor is a policy made of a function.
type conductor func(fold.View) []fold.Command

func (conductor) ID() string                              { return "test" }
func (conductor) Label() string                           { return "Test" }
func (c conductor) Conduct(view fold.View) []fold.Command { return c(view) }

func everything(view fold.View) []fold.Command {
	var ids []string
	for _, block := range view.Blocks {
		ids = append(ids, block.ID)
	}
	return []fold.Command{{IDs: ids}}
}
