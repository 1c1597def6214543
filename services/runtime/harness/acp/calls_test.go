package acp

import (
	"encoding/json/jsontext"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness/child"
)

func TestAnInputThatAProgramCouldReadDifferentlyIsInvalid(t *testing.T) {
	for _, program := range []agent{unknownAgent(""), claude(), gemini(), opencode()} {
		r := &run{Run: &child.Run{Sandbox: emptyBox{}}, agent: program}
		for _, input := range []string{`{"file_path":"a","old_string":"\ud83d"}`, `{"file_path":"a","file_path":"b"}`} {
			c := &toolCall{name: "Edit", kind: sdk.ToolKindEdit, input: jsontext.Value(input), announced: jsontext.Value(input)}
			require.NotEmpty(t, r.describe(t.Context(), c).Invalid, "%s: %s", program.name, input)
		}
	}
}

func TestAnEditThatCannotBeReadIsShownAsItCame(t *testing.T) {
	r := &run{Run: &child.Run{Sandbox: emptyBox{}}, agent: claude()}
	call := r.describe(t.Context(), &toolCall{
		name: "Edit", kind: sdk.ToolKindEdit, input: jsontext.Value(`{"file_path":"a","old_string":"x","replace_all":"true"}`),
		content: []sdk.ToolCallContent{{Diff: &sdk.ToolCallContentDiff{Path: "a", OldText: new("x")}}},
	})
	require.Contains(t, string(call.Input), `"replace_all":"true"`)
}

func TestAFrameIsReadByExactKeys(t *testing.T) {
	result := outcome("shell", &toolCall{output: jsontext.Value(`{"output":"\ud83d","metadata":{"exit":2,"Exit":0}}`)})
	require.True(t, result.Failed)
	require.Contains(t, string(result.Output), `"exitCode":2`)
}
