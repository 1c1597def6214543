package plan_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
)

const clean = `name: fixer
harness:
  kind: native
  model:
    provider: scripted
    script:
      - tool: shell
        input: {z: 9007199254740993, a: 1.10, when: 2027-01-02, "no": null, face: "😀"}
`

func parse(t *testing.T, text string) *plan.Plan {
	t.Helper()
	p, err := plan.Parse([]byte(text))
	require.NoError(t, err)
	return p
}

func TestAToolInputStaysAsItWasTyped(t *testing.T) {
	require.Equal(t, `{"z":9007199254740993,"a":1.10,"when":"2027-01-02","no":null,"face":"😀"}`,
		string(parse(t, clean).Harness.Model.Script[0].Input))
}

func TestAPlanAsPeopleSaveItReadsLikeACleanOne(t *testing.T) {
	want, err := json.Marshal(parse(t, clean))
	require.NoError(t, err)
	indented, err := json.MarshalIndent(parse(t, clean), "", "\t")
	require.NoError(t, err)
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"comments":        "# a plan\n---\n" + strings.Replace(clean, "native", "native # ours", 1) + "---\n",
		"letter case":     strings.Replace(clean, "native", "Native", 1),
		"JSON with tabs":  "\ufeff" + string(indented),
	} {
		got, err := json.Marshal(parse(t, text))
		require.NoError(t, err)
		require.JSONEq(t, string(want), string(got), name)
	}
}

func TestAFaultIsNamedWithItsLine(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x]\n"
	for i := '1'; i <= '9'; i++ {
		bomb += "a" + string(i) + ": &a" + string(i) + " [" + strings.Repeat("*a"+string(i-1)+", ", 8) + "]\n"
	}
	for text, want := range map[string]string{
		"":                                       "plan: is empty",
		"- a\n- b":                               "line 1: plan: must be a mapping",
		"name: a\n":                              "harness.kind: is required",
		"name: a b\nharness: {kind: codex}":      "line 1: name:",
		"name: 12\nharness: {kind: codex}":       "line 1: name: must be text",
		"name: a\nharness:\n\tkind: codex":       "not tabs",
		clean + "name: again\n":                  `line 9: the key "name" appears twice`,
		clean + "tools:\n  denny: [shell]":       "line 10: tools.denny: is not a key",
		clean + "tools: {deny: [shel]}":          `line 9: tools.deny.0: "shel" matches no tool`,
		clean + "tools: {deny: shell}":           "line 9: tools.deny: must be a list",
		clean + "tools: {approval: sometimes}":   "line 9: tools.approval:",
		clean + "approvals: {answerers: {}}":     "line 9: approvals.answerers: needs either",
		clean + "---\nname: b":                   "a second document",
		clean + "x: &x [*x]":                     "nested deeper",
		bomb:                                     "aliases",
		strings.Replace(clean, "1.10", "010", 1): `line 8: "010" has no JSON form`,
		"{\n\"name\": \"a\",\n\"harness\": {\n\"kind\": \"codex\",\n\"brain\": 1}}": "line 5: harness.brain",
		"name: a\nharness: {kind: external}\ntools: {deny: [shell]}":                "line 3: tools: has no effect",
		"name: a\nharness: {kind: codex, model: {apiKeyEnv: sk-abc}}":               "not the key itself",
	} {
		_, err := plan.Parse([]byte(text))
		require.ErrorContains(t, err, want, text)
		require.Contains(t, []fault.Code{fault.Invalid, fault.TooLarge}, fault.From(err).Code)
	}
}

func TestTheGate(t *testing.T) {
	const allow, ask, deny = runtimev1.Verdict_VERDICT_ALLOW, runtimev1.Verdict_VERDICT_ASK, runtimev1.Verdict_VERDICT_DENY
	for _, c := range []struct {
		tool                   string
		readOnly, question     bool
		standard, always, ever runtimev1.Verdict
	}{
		{"shell", false, false, ask, ask, deny},
		{"read_file", true, false, allow, ask, allow},
		{"mcp:docs:search/all", false, false, allow, ask, allow},
		{"mcp:docs:delete_page", true, false, deny, deny, deny},
		{"mcp:other:search", false, false, ask, ask, deny},
		{"ask_user", false, true, ask, ask, deny},
	} {
		for approval, want := range map[string]runtimev1.Verdict{"default": c.standard, "always": c.always, "never": c.ever} {
			p := plan.Plan{Tools: plan.Tools{Allow: []plan.Rule{{Tool: "mcp:docs:*"}, {Tool: "ask_user"}}, Deny: []plan.Rule{{Tool: "mcp:*:delete*"}}, Approval: approval}}
			got, _ := p.Gate(harness.Call{Tool: c.tool, ReadOnly: c.readOnly, Question: c.question})
			require.Equal(t, want, got, "%s under %s", c.tool, approval)
		}
	}
}

func TestAPlanUsesOnlyWhatIsOpenToIt(t *testing.T) {
	open, closed := t.TempDir(), t.TempDir()
	require.NoError(t, os.Symlink(closed, filepath.Join(open, "link")))
	at := func(root string) *plan.Plan { return parse(t, clean+"workspace: {root: '"+root+"'}") }
	grants := plan.Grants{Folders: []string{open}, Secrets: []string{"OPENAI_API_KEY"}, Hosts: []string{"*.example.com"}}

	require.NoError(t, at(open+"/new").CheckTenant(grants))
	for _, root := range []string{closed, open + "/link/sub", open + "/..", open + "-beside"} {
		require.ErrorContains(t, at(root).CheckTenant(grants), "workspace.root", root)
	}
	require.ErrorContains(t, at(open+"/link").CheckOperator([]string{closed}), "Reins's own")
	require.ErrorContains(t, at("relative").CheckOperator(nil), "absolute")

	codex := func(model string) *plan.Plan { return parse(t, "name: a\nharness: {kind: codex, model: {"+model+"}}") }
	require.NoError(t, codex("baseUrl: 'https://llm.example.com/v1'").CheckTenant(grants))
	require.ErrorContains(t, codex("baseUrl: 'https://example.org/v1'").CheckTenant(grants), "baseUrl")
	require.ErrorContains(t, codex("apiKeyEnv: OTHER_KEY").CheckTenant(grants), "apiKeyEnv")
	require.ErrorContains(t, codex("apiKeyEnv: REINS_ADMIN_TOKEN").CheckOperator(nil), "server's own")
}

func TestALoginOpensItsHosts(t *testing.T) {
	for useLogin, count := range map[string]int{"true": 3, "false": 0} {
		parsed, err := plan.Parse([]byte("{name: a, harness: {kind: codex, useLogin: " + useLogin + "}}"))
		require.NoError(t, err)
		require.Len(t, parsed.Hosts(), count)
	}
}
