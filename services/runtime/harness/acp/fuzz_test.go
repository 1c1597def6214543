package acp

import (
	"context"
	"encoding/json"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// emptyBox is a sandbox with no files.
type emptyBox struct {
	sandbox.Sandbox
	workspace string
}

func (b emptyBox) Layout() sandbox.Layout { return sandbox.Layout{Workspace: b.workspace} }

func (emptyBox) ReadFile(context.Context, string, int64) ([]byte, error) { return nil, fs.ErrNotExist }

func FuzzOnlyAReadInTheWorkspacePassesForOne(f *testing.F) {
	for _, seed := range []string{
		`"kind":"execute","title":"ls [in a]","rawInput":{"command":["ls","a b"],"cwd":"a"},"status":"failed","rawOutput":{"metadata":{"exit":2}}`,
		`"kind":"execute","rawInput":{"command":"ask_user 'Which?' a b"}`,
		`"kind":"read","rawInput":{"file_path":"a/../b"},"locations":[{"path":"b"}]`,
		`"kind":"search","rawInput":{"path":"a","pattern":"x"},"locations":[{"path":"../c"}]`,
		`"kind":"edit","name":"Edit","rawInput":{"files":[{"filePath":"a","type":"delete"}]},"content":[{"type":"diff","path":"a","oldText":"x\n","newText":"y\n"}]`,
		`"kind":"other","name":"mcp__s__t","title":"s_t","content":[{"type":"content","content":{"type":"text","text":"hi"}}]`,
		`"kind":"execute","rawInput":{"command":"rm a","Command":"ls"}`,
		`"kind":"read","rawInput":{"filePath":"../a","FILEPATH":"a"}`,
		`"kind":"search","rawInput":{"path":"..","file_path":"a"}`,
		`"kind":"search","rawInput":{"pattern":1,"path":".."}`,
		`"kind":"fetch","rawInput":{"url":"a","url":"b"}`,
	} {
		for program := range uint8(4) {
			f.Add(program, `{"toolCallId":"c",`+seed+`}`)
		}
	}
	workspace, err := filepath.EvalSymlinks(f.TempDir())
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, program uint8, frame string) {
		var update sdk.ToolCallUpdate
		if json.Unmarshal([]byte(frame), &update) != nil {
			return
		}
		r := &run{
			Run:   &child.Run{Sandbox: emptyBox{workspace: workspace}, Cwd: workspace},
			agent: []agent{unknownAgent(""), claude(), gemini(), opencode()}[program%4], calls: map[string]*toolCall{},
		}
		c := r.call(update.ToolCallId)
		c.merge(update)
		c.announced = c.input
		call := r.describe(t.Context(), c)
		require.True(t, json.Valid(call.Input) && utf8.ValidString(call.Prompt))
		if c.kind == sdk.ToolKindExecute && call.Invalid == "" {
			require.Contains(t, []string{"shell", child.AskUser}, call.Tool, "a rule about commands would miss it")
		}
		// The programs are JavaScript, to which a key in another case is another key.
		var given, asked map[string]any
		_, _ = json.Unmarshal(c.input, &given), json.Unmarshal(call.Input, &asked)
		if command, isText := given["command"].(string); isText && call.Tool == "shell" && asked["command"] != nil {
			require.Equal(t, command, asked["command"])
		}
		if call.ReadOnly {
			for _, key := range []string{"path", "filePath", "file_path"} {
				path, _ := given[key].(string)
				c.locations = append(c.locations, sdk.ToolCallLocation{Path: path})
			}
			require.Contains(t, []sdk.ToolKind{sdk.ToolKindRead, sdk.ToolKindSearch}, c.kind)
			var shown sdk.ToolCallLocation
			require.NoError(t, json.Unmarshal(call.Input, &shown))
			for _, place := range append(c.locations, shown) {
				if !filepath.IsAbs(place.Path) {
					require.False(t, strings.HasPrefix(place.Path, "~"))
					place.Path = filepath.Join(workspace, place.Path)
				}
				require.True(t, strings.HasPrefix(filepath.Clean(place.Path)+string(filepath.Separator), workspace+string(filepath.Separator)), place.Path)
			}
		}
		result := outcome(call.Tool, c)
		require.True(t, json.Valid(result.Output))
		require.True(t, result.Failed || c.status != sdk.ToolCallStatusFailed)
	})
}
