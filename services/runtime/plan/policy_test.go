package plan_test

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
)

const scriptedAgent = "name: a\nharness: {kind: native, model: {provider: scripted, script: [{text: done}]}}\n"

// judge parses a policy, and reads it back as a stored plan is.
func judge(t *testing.T, policy string) func(tool, input string) string {
	parsed, err := plan.Parse([]byte(scriptedAgent + policy))
	require.NoError(t, err)
	p := &plan.Plan{}
	require.NoError(t, json.Unmarshal(exactjson.Encode(parsed), p))
	return func(tool, input string) string {
		verdict, _ := p.Gate(harness.Call{Tool: tool, Input: jsontext.Value(input)})
		return strings.ToLower(strings.TrimPrefix(verdict.String(), "VERDICT_"))
	}
}

func TestShellRules(t *testing.T) {
	for policy, cases := range map[string]map[string][]string{
		`tools: {allow: ["shell:git status", "shell:go test *", "shell:cat docs/*"]}`: {
			"allow": {"git status", " git  'status'\n", "go test", `go test ./... -run "A B" *.go`, "git status && go test ./x; git status", "cat docs/a"},
			"ask": {
				"git status; rm -rf .", "git status | sh", "git status\nrm x", "git status -s", "./git status", "git status &", "(git status)",
				"go test $(rm x)", "go test `rm x`", `go test "$X"`, "go test <(rm x)", "go test $((1))", "git status > a", "go test <<E\nE",
				"PATH=. git status", "X=1; git status", "git status\r#; rm x", "git() { rm x; }; git status", "git statu?", "go test $'\\''",
				"cat docs/a /etc/passwd", "cat docs/{a,b}", "git status '", "# git status", "export A=1; git status",
			},
		},
		`tools: {allow: [shell], deny: ["shell:git push *", "shell:rm"]}`: {
			"allow": {"git status", `echo "git push" rm $X`, "[ -f a ] && ls *.go", "find . -name a"},
			"deny": {
				"git push", "git -C x push origin", "/usr/bin/git 'pu'sh", `r\m x`, "ls; rm x", "echo $(git push)", "cat <<E\n`rm x`\nE",
				"if true; then (rm x); fi", "A=$(rm x) ls", "f() { rm x; }", "sudo env A=1 rm x", `find . -exec rm {} \;`, `sh -c 'eval "git push"'`,
				"ls > $(rm x)", "echo '", strings.Repeat("(", 70_000),
			},
			"ask": {"$X push", "git $Y", "echo cm0= | base64 -d | sh", "/bin/r? x", "echo push | xargs git", "git {push,x}"},
		},
	} {
		verdict := judge(t, policy)
		for want, commands := range cases {
			for _, command := range commands {
				assert.Equal(t, want, verdict("shell", string(exactjson.Encode(map[string]string{"command": command}))), "%.80q", command)
			}
		}
	}
	require.Equal(t, "ask", judge(t, `tools: {allow: ["shell:ls"]}`)("shell", `{"command":"ls","shell":"/work/sh"}`))
}

func TestConditionsAndTheListsOfServers(t *testing.T) {
	verdict := judge(t, `
mcp:
  shop: {command: shop, tools: {allow: [{tool: refund, when: input.cents <= 500}, "get_*", wipe], deny: [{tool: get_user, when: input.id == 9007199254740993}]}}
  strict: {command: strict, tools: {approval: never}}
  unused: {command: unused, enabled: false}
tools:
  allow: ["mcp:unused:*", {tool: "mcp:shop:sum", when: "input.all.all(a, input.all.all(b, a + b >= 0))"}]
  deny: ["mcp:*:wipe"]`)
	for _, c := range [][3]string{
		{"allow", "shop:refund", `{"cents":500}`}, {"allow", "shop:refund", `{"cents":1.5}`}, {"ask", "shop:refund", `{"cents":501}`},
		{"ask", "shop:refund", `{"cents":"1"}`}, {"ask", "shop:refund", `{}`}, {"ask", "shop:refund", `{"cents":1,"CENTS":999}`},
		{"deny", "shop:get_user", `{"id":9007199254740993}`}, {"allow", "shop:get_user", `{"id":9007199254740992}`}, {"deny", "shop:get_user", `{}`},
		{"deny", "shop:wipe", `{}`}, {"deny", "strict:get_user", `{}`}, {"deny", "unused:any", `{}`},
		{"allow", "shop:sum", `{"all":[1,2]}`}, {"ask", "shop:sum", `{"all":[` + strings.Repeat("1,", 700) + `1]}`},
	} {
		assert.Equal(t, c[0], verdict("mcp:"+c[1], c[2]), "%s %.50s", c[1], c[2])
	}
}

func TestASearchThatReinsCannotFilterIsHeldToTheRulesOnReading(t *testing.T) {
	for deny, want := range map[string]string{
		"shell": "VERDICT_ALLOW", "read_*": "VERDICT_DENY", `{tool: read_file, when: 'input.path.endsWith(".env")'}`: "VERDICT_ASK",
	} {
		p, err := plan.Parse([]byte("name: a\nharness: {kind: acp, agent: claude}\ntools: {allow: [search], deny: [" + deny + "]}"))
		require.NoError(t, err)
		verdict, _ := p.Gate(harness.Call{Tool: "search", Input: jsontext.Value(`{"path":"/w","pattern":"KEY"}`), ReadOnly: true})
		assert.Equal(t, want, verdict.String(), deny)
	}
}

func TestWhatCannotBeEnforcedIsRefused(t *testing.T) {
	const codex = "name: a\nharness: {kind: codex%s}\n"
	with := func(more string) string { return strings.Replace(codex, "%s", more, 1) }
	const secret = `mcp: {m: {url: "https://a.example", headers: {Authorization: "Bearer ${TOKEN}"}}}`
	for text, want := range map[string]string{
		scriptedAgent + `tools: {deny: [{tool: shell, when: "input.("}]}`:                     "tools.deny.0.when: is not valid CEL",
		scriptedAgent + `tools: {allow: [{tool: shell, when: ""}]}`:                           "tools.allow.0.when",
		scriptedAgent + `tools: {allow: [{tool: shell, wen: "false"}]}`:                       "tools.allow.0.wen",
		scriptedAgent + `tools: {allow: ["shell:a; b"]}`:                                      "one plain command",
		scriptedAgent + `mcp: {m: {command: m, cwd: ../x}}`:                                   "mcp.m.cwd",
		scriptedAgent + `mcp: {m: {url: "https://a.example", headers: {Authorization: abc}}}`: "must name its secret",
		with(", model: {name: new}") + "budget: {costUsd: 1}":                                 `the price of "new" is not known`,
		with(", useLogin: true") + "budget: {totalTokens: 10}":                                "budget.totalTokens",
		"name: a\nharness: {kind: none}\nbudget: {toolCalls: 1}":                              "without a harness",
		"name: a\nharness: {kind: acp, command: [a], mode: ask}\nbudget: {requests: 1}":       "budget.requests: has no effect",
		with("") + "budget: {requests: 0}":                                                    "budget.requests: must be at least 1",
		with("") + "budget: {costUsd: -1}":                                                    "budget.costUsd",
	} {
		_, err := plan.Parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}

	p, err := plan.Parse([]byte(with("") + secret))
	require.NoError(t, err)
	require.Empty(t, p.Hosts(), "commands cannot reach the server")
	require.ErrorContains(t, p.CheckTenant(plan.Grants{Secrets: []string{"OPENAI_API_KEY"}, Hosts: []string{"a.example"}}), "the secret TOKEN")
	require.ErrorContains(t, p.CheckTenant(plan.Grants{Secrets: []string{"OPENAI_API_KEY", "TOKEN"}}), "the host a.example")
	require.NoError(t, p.CheckTenant(plan.Grants{Secrets: []string{"OPENAI_API_KEY", "TOKEN"}, Hosts: []string{"a.example"}}))
	p, err = plan.Parse([]byte(scriptedAgent + strings.Replace(secret, "TOKEN", "REINS_TOKEN", 1)))
	require.NoError(t, err)
	require.ErrorContains(t, p.CheckOperator(nil), "mcp.m.headers")
}

func TestCostIsExact(t *testing.T) {
	price, known := plan.Model{}.PriceOf("claude-sonnet-4-5-20250929")
	require.True(t, known)
	require.Equal(t, "0.00261", price.Cost(harness.Usage{InputTokens: 1000, CacheReadTokens: 700, CacheWriteTokens: 200, OutputTokens: 90}).String())
	require.Equal(t, "1.8225", price.Cost(harness.Usage{InputTokens: 300_000, OutputTokens: 1000}).String())
}
