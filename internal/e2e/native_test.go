package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

func nativeProviders() []string { return []string{"anthropic", "openai", "openai-chat"} }

// nativeAgent saves an agent on a stand-in, whose key is in MODEL_KEY. It returns the workspace.
func (c *caller) nativeAgent(agent, provider, url, settings, more string) string {
	root, err := c.of.Yard.Mkdir("workspace")
	require.NoError(c.of.t, err)
	c.Apply(fmt.Sprintf("name: %s\nworkspace: {root: %s}\nharness: {kind: native, instructions: Be brief., "+
		"model: {provider: %s, name: m, baseUrl: %q, apiKeyEnv: MODEL_KEY, %s}}\n%s", agent, quote(root), provider, url, settings, more))
	return root
}

// callWith is a call whose id and arguments are exactly as given.
func callWith(id, name, arguments string) modeltest.Item {
	return modeltest.Item{Type: "function_call", CallID: id, Name: name, Arguments: arguments}
}

// outline names each item of a request's conversation by its role or type.
func outline(request modeltest.Request) string {
	var words []string
	for _, item := range request.Input {
		if item.Type != "reasoning" {
			words = append(words, item.Role+strings.TrimPrefix(strings.TrimPrefix(item.Type, "message"), "function_"))
		}
	}
	return strings.Join(words, " ")
}

func TestANativeConversationIsRebuiltFromTheJournalForEachProvider(t *testing.T) {
	t.Parallel()
	const exact = `{"timeoutSeconds":6e1,"command":"echo 9007199254740993 \u003c/dev/null >> ran"}`
	model := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		switch len(r.Results()) {
		case 0:
			return []modeltest.Item{
				modeltest.Think("first thoughts"), modeltest.Say("Starting."),
				callWith("call_0", "shell", exact), callWith("call_1", "shell", `{"command":"rm -r ."}`),
				callWith("call_2", "shell", `{"command":"cut off`), callWith("call_3", "no.such tool", `[]`),
			}
		case 4:
			return []modeltest.Item{modeltest.Think("second thoughts"), callWith("call_0", "read_file", `{"path":"ran","startLine":1}`)}
		}
		return []modeltest.Item{modeltest.Say("Finished.")}
	})
	r := start(t, "MODEL_KEY="+model.Key, "OPENAI_ORG_ID=ambient", "OPENAI_CUSTOM_HEADERS=X-Extra: ambient",
		"ANTHROPIC_AUTH_TOKEN=ambient", "ANTHROPIC_CUSTOM_HEADERS=X-Extra: ambient")
	ann := r.NewToken("ann", "decide", "run")
	var turns, held []turn
	for _, provider := range nativeProviders() {
		r.nativeAgent(provider, provider, model.URL, "thinking: high", "")
		turns = append(turns, r.Submit(provider, "s", "go"))
		require.Len(t, turns[len(turns)-1].allPending(), 2)
		r.Post("/v1/agents/"+provider+"/sessions/s/turns", `{"turnId":"held","text":"tidy up","by":"cron"}`).OK()
		held = append(held, turn{provider, "s", "held", r.caller})
	}
	r.Kill()
	r.Restart()

	for i, turn := range turns {
		ids := turn.allPending()
		ann.Post(turn.path()+"/steer", `{"text":"mind the tests"}`).OK()
		ann.decide(ids[1], `{"kind":"reject","note":"keep the files"}`).OK()
		r.Approve(ids[0])
		require.Equal(t, "Finished.", turn.Ended().Text)
		require.Equal(t, completed, held[i].Ended().Status)

		last := model.Last()
		require.Equal(t, "user assistant call call call call call_output call_output call_output call_output user user "+
			"call call_output assistant user", outline(last), turn.Agent)
		results := last.Results()
		require.Contains(t, results[1], "rejected by ann")
		require.Contains(t, results[2], "is not valid JSON")
		require.Contains(t, results[3], "there is no tool")
		require.Equal(t, `{"content":"9007199254740993\n","totalLines":1}`, results[4])
		require.Contains(t, last.Heard(), "[ann adds, while you work:]\nmind the tests\n[ann rejected your call call_1, and says:]\nkeep the files")
		require.Contains(t, last.Heard(), "[Proactive turn, started by cron. No user sent this.]\ntidy up")
		require.Contains(t, last.Instructions, "Be brief.")
		require.Contains(t, last.Body, "first thoughts")
		require.Contains(t, last.Body, `effort":"high"`)
		require.NotContains(t, fmt.Sprint(last.Header), "ambient")
		for _, item := range last.Input {
			if item.IsCall() && item.CallID == "call_0" {
				require.Equal(t, exact, item.Arguments)
			}
		}

		r.Post("/v1/agents/"+turn.Agent+"/sessions/s/reset", "").OK()
		r.Submit(turn.Agent, "s", "afresh").Parked()
		require.Equal(t, "afresh", model.Last().Heard())
	}
	require.Empty(t, model.Refusals())
}

func TestAProvidersFailuresAreRetriedOrExplainedWithoutTheKey(t *testing.T) {
	t.Parallel()
	var tries atomic.Int64
	var limitedUntil atomic.Pointer[time.Time]
	var key atomic.Value
	model := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		switch r.Input[0].Text() {
		case "empty":
			return []modeltest.Item{modeltest.Think("hmm"), modeltest.Filtered()}
		case "long":
			return []modeltest.Item{modeltest.Say("As far as it got"), modeltest.Truncated()}
		case "echo":
			return []modeltest.Item{modeltest.Say("You sent " + key.Load().(string))}
		case "refuse":
			return []modeltest.Item{modeltest.Fail(400, "no credit on "+key.Load().(string), "")}
		}
		switch tries.Add(1) % 3 {
		case 1:
			limitedUntil.Store(new(time.Now().Add(time.Second)))
			return []modeltest.Item{modeltest.Fail(429, "slow down", "1")}
		case 2:
			if time.Now().Before(*limitedUntil.Load()) {
				return []modeltest.Item{modeltest.Fail(400, "Retry-After was ignored", "")}
			}
			return []modeltest.Item{modeltest.Call("shell", map[string]string{"command": "half"}), modeltest.Broken()}
		}
		return []modeltest.Item{modeltest.Say("At last.")}
	})
	key.Store(model.Key)
	const wrongKey = "sk-made-up-and-wrong"
	r := start(t, "MODEL_KEY="+model.Key, "WRONG_KEY="+wrongKey)
	for _, provider := range nativeProviders() {
		r.nativeAgent(provider, provider, model.URL, "", "")
		require.Equal(t, "At last.", r.Submit(provider, "retry", "retry").Ended().Text)
		require.Equal(t, "As far as it got", r.Submit(provider, "long", "long").Ended().Text)
		require.Equal(t, "You sent [the key]", r.Submit(provider, "echo", "echo").Ended().Text)
		require.Regexp(t, "without a reply: (refusal|content_filter)$", r.Submit(provider, "empty", "empty").Ended().Error)
		require.Equal(t, provider+": HTTP 400: no credit on [the key]", r.Submit(provider, "refuse", "refuse").Ended().Error)

		r.Apply(fmt.Sprintf("{name: wrong, harness: {kind: native, model: {provider: %s, name: m, baseUrl: %q, apiKeyEnv: WRONG_KEY}}}", provider, model.URL))
		require.Contains(t, r.Submit("wrong", provider, "hi").Ended().Error, "HTTP 401: Incorrect API key provided: [the key] (check the key")
	}
	require.NotContains(t, r.Yard.Logs(), wrongKey)
	require.NotContains(t, r.Yard.Logs(), model.Key)

	r.Apply(fmt.Sprintf("{name: keyless, harness: {kind: native, model: {provider: anthropic, name: m, baseUrl: %q}}}", model.Root))
	require.Contains(t, r.CLI("agent", "start", "keyless").Stderr, "ANTHROPIC_API_KEY is not set")
}

func TestAnApproverSeesADiffAndOnlyThatRuns(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("editor", `{calls: [{tool: edit_file, input: {path: a, oldText: one, newText: two}},
  {tool: edit_file, input: {path: ./a, oldText: two, newText: three}}, {tool: write_file, input: {path: b, content: "new\n"}}]}`)
	require.NoError(t, os.WriteFile(filepath.Join(workspace, "a"), []byte("zero\none\n"), 0o600))
	turn := r.Submit("editor", "s", "go")
	ids := turn.allPending()
	require.Equal(t, "--- ./a\n+++ ./a\n@@ -1,2 +1,2 @@\n zero\n-two\n+three\n", r.Get("/v1/pending/"+ids[1]).OK().String("diff"))
	require.Regexp(t, `(?s)wants to change files.*--- /dev/null.*\+new.*input\.path`, r.CLI("inbox", "show", ids[2]).OK())

	require.NoError(t, os.WriteFile(filepath.Join(workspace, "b"), []byte("a person's work"), 0o600))
	for _, id := range ids {
		r.Approve(id)
	}
	require.Eventually(t, func() bool { return turn.wait().Status == completed }, time.Minute, 10*time.Millisecond)
	require.Contains(t, turn.steps()[2].String("result.error"), "b has changed since the diff was shown")
	for name, want := range map[string]string{"a": "zero\nthree\n", "b": "a person's work"} {
		got, err := os.ReadFile(filepath.Join(workspace, name))
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}

func TestSearchAndLineRangesAreBoundedAndKeepToTheWorkspace(t *testing.T) {
	t.Parallel()
	r := start(t)
	outside := t.TempDir()
	var script []string
	for _, input := range []string{`pattern: "(?i)NEEDLE$", glob: "*.go"`, `pattern: needle, path: src/wide`, `pattern: many`,
		`pattern: needle, path: link`, `pattern: needle, path: ` + quote(outside), `pattern: "("`} {
		script = append(script, `{tool: search, input: {`+input+`}}`)
	}
	workspace := r.scripted("finder", strings.Join(script, ", ")+`, {tool: read_file, input: {path: src/a.go, startLine: 2, endLine: 2}}`)
	require.NoError(t, os.CopyFS(workspace, fstest.MapFS{
		"src/a.go": {Data: []byte("one\nneedle\r\nthree")}, "src/binary.go": {Data: []byte("\x00needle")}, "node_modules/b.go": {Data: []byte("needle")},
		"src/wide": {Data: []byte(strings.Repeat("x", 50_000) + "needle")}, "many": {Data: []byte(strings.Repeat("many\n", 1000))},
	}))
	require.NoError(t, os.WriteFile(filepath.Join(outside, "c.go"), []byte("needle"), 0o600))
	require.NoError(t, os.Symlink(outside, filepath.Join(workspace, "link")))

	turn := r.Submit("finder", "s", "go")
	turn.Ended()
	steps := turn.steps()
	require.Equal(t, `{"matches":["src/a.go:2:needle"]}`, steps[0].JSON("result"))
	require.Regexp(t, `^src/wide:1:x{100}needle \[part`, steps[1].String("result.matches.0"))
	require.Len(t, steps[2].Items("result.matches"), 200)
	require.Contains(t, steps[2].String("result.stopped"), "at 200 matches")
	require.Contains(t, steps[3].String("result.error"), "outside the workspace")
	require.Contains(t, steps[4].String("result.error"), "outside the workspace")
	require.Contains(t, steps[5].String("result.error"), "input.pattern")
	require.Equal(t, `{"content":"needle\r\n","totalLines":3}`, steps[6].JSON("result"))
}

func TestAChatSpanHasTokenCountsAndNoContent(t *testing.T) {
	t.Parallel()
	const trace, content = "c4a70000000000000000000000000001", "confidential"
	model := modeltest.New(t, func(modeltest.Request) []modeltest.Item { return []modeltest.Item{modeltest.Say(content)} })
	received, env := collect(t)
	r := start(t, append(env, "MODEL_KEY="+model.Key, "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=all")...)
	r.nativeAgent("traced", "anthropic", model.Root, "", "")
	r.Post("/v1/agents/traced/sessions/s/turns?wait=1m", `{"text": "`+content+`"}`, "Traceparent: 00-"+trace+"-00f067aa0ba902b7-01").OK()
	require.NoError(t, r.Stop())

	received.mu.Lock()
	defer received.mu.Unlock()
	counts := map[string]int64{}
	for _, span := range received.spans {
		if span.GetName() == "chat m" {
			for _, attribute := range span.GetAttributes() {
				counts[attribute.GetKey()] = attribute.GetValue().GetIntValue()
			}
		}
	}
	require.EqualValues(t, model.Last().Tokens(), counts["gen_ai.usage.input_tokens"])
	require.EqualValues(t, 10, counts["gen_ai.usage.output_tokens"])
	require.NotRegexp(t, content+"|"+model.Key, string(received.raw))
}
