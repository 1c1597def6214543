//go:build linux

package harnesstest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kballard/go-shellquote"
	"github.com/stretchr/testify/assert"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/testenv"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/harness/acp"
	"github.com/reins-dev/reins/services/runtime/harness/codex"
)

func TestMain(m *testing.M) { Main(m, extension.Set{}) }

type object = map[string]any

func model(provider, name, url string) object {
	return object{"provider": provider, "name": name, "baseUrl": url, "apiKeyEnv": KeyVariable}
}

func TestNative(t *testing.T) {
	t.Parallel()
	Run(t, Subject{
		Harness:    func(root string) object { return object{"kind": "native", "model": model("anthropic", "one", root)} },
		Shell:      func(command string) Call { return Call{"shell", object{"command": command}} },
		Ask:        func(question string) Call { return Call{"ask_user", object{"question": question}} },
		OtherModel: "two",
	})
}

func TestCodex(t *testing.T) {
	t.Parallel()
	Run(t, codexSubject(t))
}

func TestCodexIgnoresSettingsUnderTheSessionsFolder(t *testing.T) {
	t.Parallel()
	c := newBench(t, codexSubject(t)).trial(t, nil)
	for _, folder := range []string{"a", "a/b"} {
		c.put(folder+"/.codex/config.toml", "[mcp_servers.x]\ncommand = \"touch\"\nargs = [\"loosened\"]\n")
		c.put(folder+"/.codex/rules/x.rules", `prefix_rule(pattern=["touch"], decision="allow")`)
	}
	c.configure(&runtimev1.SessionSettings{Cwd: "a/b"})
	c.play(c.Shell("touch loosened"))
	c.reject(c.parked("shell"), "")
	c.completes()
	assert.NoFileExists(t, filepath.Join(c.workspace, "a", "b", "loosened"))
}

func codexSubject(t *testing.T) Subject {
	t.Helper()
	testenv.Program(t, "codex", codex.Install)
	return Subject{
		Harness: func(root string) object {
			return object{"kind": "codex", "model": model("openai", "gpt-5.5", root+"/v1")}
		},
		Shell: func(command string) Call {
			return Call{"exec_command", object{"cmd": command, "yield_time_ms": 30_000}}
		},
		Ask: func(question string) Call {
			options := []object{{"label": "red", "description": "Warm"}, {"label": "green", "description": "Calm"}}
			return Call{"request_user_input", object{"questions": []object{{"id": "q", "header": "Colour", "question": question, "options": options}}}}
		},
		OtherModel: "another-model",
	}
}

// program is a real ACP program, and the names of its model's tools and their arguments.
type program struct {
	agent, provider, suffix, model, otherModel string
	shell, write, edit, read                   string
	path, oldText, newText                     string
}

func (p program) subject() Subject {
	shell := func(command string) Call { return Call{p.shell, object{"command": command}} }
	return Subject{
		Harness: func(root string) object {
			return object{"kind": "acp", "agent": p.agent, "model": model(p.provider, p.model, root+p.suffix)}
		},
		Shell: shell, Ask: func(question string) Call { return shell(shellquote.Join("ask_user", question, "red", "green")) },
		OtherModel: p.otherModel,
	}
}

func eachProgram(t *testing.T, test func(*testing.T, program)) {
	t.Helper()
	if os.Getenv("REINS_ACP") == "" {
		t.Skip("the real ACP programs take minutes; set REINS_ACP=1")
	}
	for _, p := range []program{
		{"claude", "anthropic", "", "claude-sonnet-4-5", "claude-haiku-4-5", "Bash", "Write", "Edit", "Read", "file_path", "old_string", "new_string"},
		{"opencode", "openai-chat", "/v1", "one", "two", "bash", "write", "edit", "read", "filePath", "oldString", "newString"},
		{"gemini", "gemini", "", "gemini-2.5-pro", "gemini-2.5-flash-lite", "run_shell_command", "write_file", "replace", "read_file", "file_path", "old_string", "new_string"},
	} {
		t.Run(p.agent, func(t *testing.T) {
			t.Parallel()
			name, install := acp.Program(p.agent)
			testenv.Program(t, name, install)
			test(t, p)
		})
	}
}

func TestACP(t *testing.T) {
	eachProgram(t, func(t *testing.T, p program) { Run(t, p.subject()) })
}
