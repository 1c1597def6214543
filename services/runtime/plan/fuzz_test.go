package plan

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// The command line parses a plan and sends it as JSON. The server parses that, stores it, and reads it back.
func FuzzAPlanMeansTheSameAtEveryStop(f *testing.F) {
	examples, err := filepath.Glob("../../../examples/*/*.yaml")
	require.NoError(f, err)
	require.NotEmpty(f, examples)
	for _, example := range examples {
		text, err := os.ReadFile(example)
		require.NoError(f, err)
		f.Add(string(text))
		if p, err := Parse(text); err == nil {
			f.Add(string(exactjson.Encode(p)))
		}
	}
	f.Add("name: &n a\nharness: {kind: external}\napprovals: {answerers: {policy: *n, scope: {most: 1.10}}, quorum: 2, expiresAfter: 24h, escalate: {after: 1h, to: {user: b}}}\n---\n")
	f.Add("name: a\nworkspace: {lifecycle: durable}\nsandbox: {network: {allow: [a.example]}}\nharness: {kind: codex, useLogin: true}\n")
	f.Add("name: a\nbudget: {costUsd: 1e-05}\nharness: {kind: native, model: {provider: scripted, script: [{calls: [{tool: shell, input: {}}]}]}}\n")
	f.Add("name: a\nharness: {kind: native, model: {provider: scripted, script: [{tool: shell, input: null}]}}\n")
	f.Add("name: a\nharness: {kind: x-own, options: {}}\napprovals: {excludeRequester: false, quorum: 2, answerers: {policy: p, scope: {}}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Parse([]byte(text))
		if err != nil {
			require.True(t, fault.Is(err, fault.Invalid) || fault.Is(err, fault.TooLarge), "%v", err)
			return
		}
		sent := exactjson.Encode(p)
		served, err := Parse(sent)
		require.NoError(t, err, "%s", sent)
		require.Equal(t, string(sent), string(exactjson.Encode(served)))
		stored := &Plan{}
		require.NoError(t, json.Unmarshal(sent, stored))
		require.Equal(t, string(sent), string(exactjson.Encode(stored)))

		if utf8.ValidString(text) && !strings.ContainsAny(text, "\r\ufeff") {
			saved, err := Parse([]byte("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")))
			require.NoError(t, err)
			require.Equal(t, string(sent), string(exactjson.Encode(saved)))
		}
	})
}

// simpleCommands reads a script without the shell parser. It gives up at anything but words and their separators.
func simpleCommands(script string) (commands [][]string, simple bool) {
	var quote byte
	var command []byte
	flush := func() {
		words, err := shellquote.Split(string(command))
		if simple, command = simple && err == nil, nil; len(words) > 0 {
			commands = append(commands, words)
		}
	}
	simple = true
	for i, inWord := 0, false; i < len(script); i++ {
		c, rest := script[i], script[i+1:]
		for strings.HasPrefix(rest, "\\\n") {
			rest = rest[2:]
		}
		switch {
		case quote == '\'' && c != '\'':
		case c == '\\' && strings.HasPrefix(script[i+1:], "\n"):
			i++
			continue
		case c == '\\' && i+1 < len(script):
			i++
			command, inWord = append(command, c, script[i]), true
			continue
		case c == '`', c == '$' && rest != "" && (expands.MatchString(rest[:1]) || quote == 0 && strings.ContainsAny(rest[:1], `'"`)):
			return nil, false
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '\'' || c == '"':
			quote = c
		case c == '#' && !inWord, strings.ContainsRune("()<>", rune(c)), c == '&' && !strings.HasPrefix(rest, "&"):
			return nil, false
		case strings.ContainsRune(";&|\n", rune(c)):
			if c == '&' {
				i = len(script) - len(rest)
			}
			flush()
			inWord = false
			continue
		}
		command, inWord = append(command, c), quote != 0 || c != ' ' && c != '\t'
	}
	if strings.HasSuffix(script, `\`) {
		command = append(command, ' ') // A shell keeps a last backslash, and the splitter refuses it.
	}
	flush()
	return commands, simple
}

var expands = regexp.MustCompile(`[\w({[@*#?$!-]`)

func FuzzShellRulesAgreeWithAPlainerReading(f *testing.F) {
	for _, seed := range []string{
		"git status && go test ./... -run 'A B' | git 'sta'\"tus\"", "git status; rm x", "go test $(rm x) `a` $B <c >d &", "go test a\\\n\\; r\\m # x\nrm x",
		"go test \"a\\\"\" || /bin/rm x\ngit  push", "go test $ a$ \"$\"", "A=1 rm x",
	} {
		f.Add(seed)
	}
	policy := func(tools string) func(string) runtimev1.Verdict {
		p, err := Parse([]byte("name: a\nharness: {kind: codex}\ntools: " + tools))
		require.NoError(f, err)
		return func(script string) runtimev1.Verdict {
			verdict, _ := p.Gate(harness.Call{Tool: "shell", Input: exactjson.Encode(map[string]string{"command": script})})
			return verdict
		}
	}
	narrow, wide := policy(`{allow: ["shell:git status", "shell:go test *"]}`), policy(`{allow: [shell], deny: ["shell:rm", "shell:git push"]}`)
	begins := func(command []string, words ...string) bool {
		return slices.Equal(command[:min(len(command), len(words))], words)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if !utf8.ValidString(script) {
			return
		}
		commands, simple := simpleCommands(script)
		if narrow(script) == runtimev1.Verdict_VERDICT_ALLOW {
			require.True(t, simple)
			for _, command := range commands {
				require.True(t, slices.Equal(command, []string{"git", "status"}) || begins(command, "go", "test"), "%q is allowed", command)
			}
		}
		denied := func(command []string) bool {
			return begins(command, "rm") || begins(command, "/bin/rm") || begins(command, "git", "push")
		}
		if simple && slices.ContainsFunc(commands, denied) {
			require.NotEqual(t, runtimev1.Verdict_VERDICT_ALLOW, wide(script))
		}
	})
}

func FuzzToolPatternsAgreeWithRegularExpressions(f *testing.F) {
	f.Add("mcp:*:re*nd", "mcp:a/b:refund")
	f.Add("ab*ba", "aba")
	f.Add("*a**a", "a")
	f.Fuzz(func(t *testing.T, pattern, name string) {
		same, err := regexp.Compile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + `$`)
		if err != nil || !utf8.ValidString(name) || strings.Contains(pattern, `\`) {
			return
		}
		require.Equal(t, same.MatchString(name), matches(pattern, name))
		call := harness.Call{Tool: name, Input: jsontext.Value("{}"), ReadOnly: true}
		p := &Plan{Harness: Harness{Kind: Native}, Tools: Tools{Allow: []Rule{{Tool: "*"}}, Deny: []Rule{{Tool: pattern}}}}
		verdict, _ := p.Gate(call)
		require.Equal(t, same.MatchString(name), verdict == runtimev1.Verdict_VERDICT_DENY)
	})
}
