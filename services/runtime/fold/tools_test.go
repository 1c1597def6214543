package fold_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
)

// foldedTalk has a file of 3,000 lines under code 2, and one line of 80 KB under code 4.
func foldedTalk(t *testing.T) *talk {
	var file strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&file, "Row %d.\n", i+1)
	}
	c := newTalk(t, nil)
	c.round("{}", file.String())
	c.round("{}", strings.Repeat("é ", 13_000)+"needle"+strings.Repeat(" é", 13_000))
	c.work(25)
	c.pass(cold)
	return c
}

func TestArgumentsAreReadAsAPolicyReadsThem(t *testing.T) {
	c := foldedTalk(t)
	for _, arguments := range []string{`{"Code":"2"}`, `{"code":"index","code":"2"}`} {
		_, err := c.Recall(arguments)
		require.ErrorContains(t, err, "arguments:", arguments)
	}
}

func TestRecall(t *testing.T) {
	c := foldedTalk(t)
	before := encode(c.Request())
	for arguments, want := range map[string]string{
		`{"code":"2","lines":"7-8"}`:            `^Row 7.\nRow 8.\n$`,
		`{"code":"{#2 FOLDED}","lines":"3000"}`: `^Row 3000.\n$`,
		`{"code":"2","search":"ROW 2999."}`:     `^#2 tool_result shell\n2999: Row 2999.\n$`,
		`{"search":"needle"}`:                   `^#4 tool_result shell\n1: [é ]{60,70}needle[é ]{60,70}\n$`,
		`{"search":"row"}`:                      `offset 4000.\]$`,
		`{"search":"row","offset":4000}`:        `offset 8000.\]$`,
		`{"search":".*"}`:                       `^Nothing folded matches`,
		`{"code":"4"}`:                          `^[é ]+\n\[Cut`,
		`{"code":"index","lines":"1"}`:          `^#2 tool_result shell: Row 1.\n$`,
	} {
		got, err := c.Recall(arguments)
		require.NoError(t, err, arguments)
		assert.Regexp(t, want, got, arguments)
		assert.Less(t, len(got), 8100, arguments)
	}
	for arguments, want := range map[string]string{
		`{}`:                          "give code, search or both",
		`{"code":"0"}`:                "nothing is folded",
		`{"code":"-1"}`:               "nothing is folded",
		`{"code":"2","lines":"9-1"}`:  "lines: give",
		`{"code":"2","lines":"3001"}`: "there are only 3000",
		`{"code":"2","offset":-1}`:    "offset: give",
		`{"grep":"x"}`:                `unknown object member name "grep"`,
	} {
		_, err := c.Recall(arguments)
		assert.ErrorContains(t, err, want, arguments)
	}
	assert.Equal(t, before, encode(c.Request()))
}

func TestAnUnfoldedBlockIsHeld(t *testing.T) {
	c := foldedTalk(t)
	_, _, err := c.Unfold(`{"codes":["2","zz"]}`)
	require.ErrorContains(t, err, `nothing is folded under "zz"`)
	_, layer, err := c.Unfold(`{"codes":["2","#2"]}`)
	require.NoError(t, err)
	require.NoError(t, c.Apply(layer))
	c.work(30)
	require.NotNil(t, c.pass(cold))
	assert.Contains(t, c.Request()[2].Blocks[0].Text, "Row 1500.")

	_, layer, err = c.Unfold(`{"codes":["2"]}`)
	require.NoError(t, err)
	assert.Nil(t, layer)
}

func TestACallWithAMarkerIsRefused(t *testing.T) {
	assert.ErrorContains(t, fold.CheckCall("write", `{"a":[{"text":"x {#1z FOLDED} y"}]}`), `code "1z"`)
	assert.Error(t, fold.CheckCall("write", `{"text":"{\u00231z FOLDED}"}`))
	assert.NoError(t, fold.CheckCall("shell", `{"command":"echo ${#list} FOLDED"}`))
	assert.NoError(t, fold.CheckCall(fold.RecallTool, `{"code":"{#1z FOLDED}"}`))
}

func TestTheSchemasDescribeTheTools(t *testing.T) {
	good := map[string]string{fold.RecallTool: `{"code":"2","lines":"1-2","search":"","offset":0}`, fold.UnfoldTool: `{"codes":["2"]}`}
	for _, tool := range fold.Tools() {
		schema, err := exactjson.CompileSchema("schema", tool.Schema)
		require.NoError(t, err)
		assert.NoError(t, schema.Validate("input", good[tool.Name]))
		assert.Error(t, schema.Validate("input", `{"other":1}`))
	}
}
