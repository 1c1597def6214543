package native

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
)

func TestOnlyNewAndChangedMessagesAreEncoded(t *testing.T) {
	message := func(text string) fold.Message { return fold.Message{Blocks: []fold.Block{{Text: text}}} }
	request, encoded := Request{encoded: new([]encodedMessage), Messages: []fold.Message{message("a"), message("b")}}, ""
	encode := func(m fold.Message) []byte {
		encoded += m.Blocks[0].Text
		return []byte(m.Blocks[0].Text)
	}
	request.Encode(encode)
	request.Messages = []fold.Message{request.Messages[0], message("B"), message("c")}
	require.Equal(t, [][]byte{[]byte("a"), []byte("B"), []byte("c")}, request.Encode(encode))
	require.Equal(t, "abBc", encoded)
}

func TestEveryToolHasAnAliasOfItsOwnThatProvidersTake(t *testing.T) {
	require.Equal(t, "mcp__git__log", alias("mcp:git:log"))
	part := rapid.SampledFrom([]string{"a", "_", "__", ":", ".", "/", "é", strings.Repeat("x", 60)})
	name := rapid.Map(rapid.SliceOfN(part, 1, 4), func(parts []string) string { return "mcp:" + strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		var tools toolbox
		for _, name := range rapid.SliceOfNDistinct(name, 1, 30, rapid.ID).Draw(t, "names") {
			tools = append(tools, harness.Tool{Name: name})
		}
		for _, tool := range tools {
			require.Regexp(t, `^[a-zA-Z0-9_-]{1,64}$`, alias(tool.Name))
			require.Equal(t, tool.Name, tools.find(alias(tool.Name)).Name)
		}
	})
}
