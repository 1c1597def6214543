package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/modeltest"
)

func TestASessionAndASubagentEachReachTheProviderAsThemselves(t *testing.T) {
	t.Parallel()
	const reads = 20
	model := modeltest.New(t, func(r modeltest.Request) []modeltest.Item {
		switch done := len(r.Results()); {
		case r.Model == "small" && done < reads:
			return []modeltest.Item{modeltest.Call("read_file", map[string]string{"path": "long"})}
		case r.Model == "small":
			return []modeltest.Item{modeltest.Say("It has a needle.")}
		case done == 0:
			return []modeltest.Item{modeltest.Call("delegate", map[string]string{"agent": "reader", "task": "read the long file"})}
		}
		return []modeltest.Item{modeltest.Say("Done.")}
	}, modeltest.Window(30_000))
	r := start(t, "MODEL_KEY="+model.Key)
	for _, provider := range nativeProviders() {
		writeLongFile(t, r.nativeAgent(provider, provider, model.URL, "contextWindow: 30000",
			"subagents: {reader: {instructions: Only read., tools: [read_file], model: {name: small}}}"))
		session := "/v1/agents/" + provider + "/sessions/s"
		r.Do(http.MethodPut, session, `{"model": "chosen", "systemPrompt": "Answer in French."}`).OK()
		require.Equal(t, "Done.", r.Submit(provider, "s", "for the lead alone").Ended().Text)

		requests := model.Requests()
		child, lead := requests[len(requests)-2], requests[len(requests)-1]
		require.Equal(t, []string{"chosen", "small"}, []string{lead.Model, child.Model})
		require.True(t, strings.HasSuffix(lead.Instructions, "Be brief.\n\nAnswer in French."), lead.Instructions)
		require.True(t, strings.HasSuffix(child.Instructions, "if you have it.\n\nOnly read.\n\nAnswer in French."), child.Instructions)
		require.Equal(t, []string{"read_file", "recall", "unfold"}, child.Offered())
		require.NotContains(t, child.Body, "for the lead alone")
		require.Contains(t, child.Results()[0], "FOLDED}")
		require.Equal(t, []string{`{"text":"It has a needle."}`}, lead.Results())
		require.Equal(t, "0", r.Get(session+"/context").OK().JSON("savedTokens"), "the folds are the sub-agent's own")
	}
	require.Empty(t, model.Refusals())
}

func TestSearchesAndDiffsStartFromTheSessionsFolder(t *testing.T) {
	t.Parallel()
	r := start(t)
	workspace := r.scripted("inner", `{tool: search, input: {pattern: word}}, {tool: edit_file, input: {path: a, oldText: word, newText: deed}}`)
	require.NoError(t, os.CopyFS(workspace, fstest.MapFS{"a": {Data: []byte("outer word\n")}, "sub/a": {Data: []byte("inner word\n")}}))
	r.CLI("session", "set", "inner", "s", "--cwd", "sub").OK()
	turn := r.Submit("inner", "s", "go")
	id := turn.Parked()
	require.Contains(t, r.Get("/v1/pending/"+id).OK().String("diff"), "-inner word\n+inner deed\n")
	r.Approve(id)
	turn.Ended()
	require.Equal(t, `{"matches":["a:1:inner word"]}`, turn.steps()[0].JSON("result"))
	require.Equal(t, "inner deed\n", contentOf(t, filepath.Join(workspace, "sub", "a")))
}

func TestNoFileToolShowsWhatReadFileMayNot(t *testing.T) {
	t.Parallel()
	r := start(t)
	const script = `{tool: search, input: {pattern: word}}, {tool: search, input: {pattern: word, path: keys/a}},
  {tool: read_file, input: {path: keys/../keys//a}}, {tool: edit_file, input: {path: ./keys/a, oldText: word, newText: x}},
  {calls: [{tool: write_file, input: {path: keys/a, content: over}}, {tool: write_file, input: {path: keys/new, content: fresh}}]}`
	for agent, want := range map[string]struct{ rule, found string }{
		"some": {`{tool: read_file, when: 'input.path == "keys/a"'}`, `{"matches":["open:1:a word"],"denied":1}`},
		"all":  {`read_file`, `{"matches":[],"denied":2}`},
	} {
		workspace := r.scripted(agent, script, "tools: {deny: ["+want.rule+"]}")
		require.NoError(t, os.CopyFS(workspace, fstest.MapFS{"open": {Data: []byte("a word")}, "keys/a": {Data: []byte("the withheld word")}}))
		turn := r.Submit(agent, "s", "go")
		ids, steps := turn.allPending(), turn.steps()
		require.Equal(t, want.found, steps[0].JSON("result"))
		for _, refused := range steps[1:4] {
			require.Contains(t, refused.String("result.error"), "tools.deny: read_file")
		}
		require.Empty(t, r.Get("/v1/pending/"+ids[0]).OK().JSON("diff"))
		require.Contains(t, r.Get("/v1/pending/"+ids[1]).OK().String("diff"), "+fresh")
		require.NotContains(t, string(r.Get(turn.path()+"/trace").OK().Body), "withheld")
	}
}
