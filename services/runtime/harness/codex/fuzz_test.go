package codex

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

func FuzzARequestIsShownAsItWillRun(f *testing.F) {
	const tool = `{"id":"i","type":"mcpToolCall","server":"s","tool":"t","arguments":{"n":1.10},"status":"completed","result":{"a":1}}`
	f.Add(uint8(0), `{"kind":"command","itemId":"i","command":"/bin/bash -c 'echo \"a\" | wc'","cwd":"/w"}`, `{"type":"commandExecution","status":"failed","exitCode":2}`)
	f.Add(uint8(0), `{"kind":"command","command":"/bin/zsh -c ls","additionalPermissions":{}}`, `{}`)
	f.Add(uint8(1), `{"itemId":"i"}`, `{"id":"i","type":"fileChange","changes":[{"path":"a","diff":"+","kind":{"type":"update","move_path":"b"}}]}`)
	f.Add(uint8(2), `{"questions":[{"id":"a","question":"?","options":[{"label":"x"}]},{"id":"b"}]}`, `{}`)
	f.Add(uint8(3), `{"serverName":"s","_meta":{"codex_approval_kind":"mcp_tool_call","tool_name":"t","tool_params":{"n":1.10}}}`, tool)
	f.Add(uint8(3), `{}`, strings.Replace(tool, `"a":1`, `"a":1,"a":2`, 1))
	f.Fuzz(func(t *testing.T, kind uint8, params, started string) {
		var asked request
		var subject item
		if child.Decode([]byte(params), &asked) != nil || child.Decode([]byte(started), &subject) != nil {
			return
		}
		result := outcome(subject)
		require.True(t, json.Valid(result.Output))
		require.Equal(t, subject.Status != "completed", result.Failed)

		method := []string{commandRequest, patchRequest, questionRequest, mcpRequest}[kind%4]
		offered := harness.Tool{Name: "mcp:s:t", Describe: func(context.Context, harness.Turn, *harness.Call) {}}
		r := &run{Run: &child.Run{Tools: []child.Tool{{Tool: offered, Server: "s", Alias: "t"}}}, started: []item{subject}}
		call, _, ok := r.describe(t.Context(), method, asked)
		if !ok {
			return
		}
		require.True(t, json.Valid(call.Input) && utf8.ValidString(call.Prompt) && !call.ReadOnly)
		switch method {
		case commandRequest:
			require.True(t, asked.AdditionalPermissions == nil && asked.NetworkApprovalContext == nil)
			var shown child.Shell
			require.NoError(t, json.Unmarshal(call.Input, &shown))
			require.Equal(t, asked.Cwd, shown.Cwd)
			if shown.Command != asked.Command {
				words, err := shellquote.Split(asked.Command)
				require.NoError(t, err)
				require.Equal(t, []string{"-c", shown.Command}, words[1:])
				require.Contains(t, []string{shown.Shell, "/bin/bash", "/usr/bin/bash"}, words[0])
			}
		case patchRequest:
			var shown struct{ Changes []child.Change }
			require.NoError(t, json.Unmarshal(call.Input, &shown))
			require.Len(t, shown.Changes, len(subject.Changes))
			for _, c := range subject.Changes {
				require.Contains(t, shown.Changes, child.Change{Path: c.Path, Kind: c.Kind.Type, MoveTo: c.Kind.MovePath, Diff: c.Diff})
			}
		case mcpRequest:
			require.Equal(t, "mcp:"+asked.ServerName+":"+asked.Meta.Tool, call.Tool)
			require.Equal(t, child.Arguments(asked.Meta.Params), call.Input)
		}
		if method == patchRequest || method == mcpRequest {
			_, _, again := r.describe(t.Context(), method, asked)
			require.False(t, again, "one item was asked about twice")
		}
	})
}
