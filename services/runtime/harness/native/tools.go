package native

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// input is what a built-in tool is called with.
type input interface {
	// describe fills in what the approver is asked.
	describe(ctx context.Context, w workspace, call *harness.Call)
	run(ctx context.Context, w workspace, step harness.Step) (output any, err error)
}

const pathProperty = `"path":{"type":"string","minLength":1}`

func builtIn(w workspace) []harness.Tool {
	return []harness.Tool{
		define[shell](w, "shell", "Run a command with /bin/sh in the workspace, and get its exit code and output. Each call has a new shell.",
			`"command"`, `"command":{"type":"string","minLength":1},"timeoutSeconds":{"type":"integer","minimum":1,"maximum":86400}`),
		define[readFile](w, "read_file", "Read a text file in the workspace: all of it, or from startLine to endLine, counting from 1.",
			`"path"`, pathProperty+`,"startLine":{"type":"integer","minimum":1},"endLine":{"type":"integer","minimum":1}`),
		define[search](w, "search", "Find the lines that match a regular expression (RE2; (?i) ignores case) in the workspace's text files. "+
			"path is a folder or a file, and glob picks files by name, such as *.go. It passes over .git and node_modules.",
			`"pattern"`, `"pattern":{"type":"string","minLength":1,"maxLength":1000},`+pathProperty+`,"glob":{"type":"string"}`),
		define[writeFile](w, "write_file", "Create or replace a file in the workspace.",
			`"path","content"`, pathProperty+`,"content":{"type":"string"}`),
		define[editFile](w, "edit_file", "Replace oldText, which must occur exactly once in the file, with newText.",
			`"path","oldText","newText"`, pathProperty+`,"oldText":{"type":"string","minLength":1},"newText":{"type":"string"}`),
		define[askUser](w, "ask_user", "Ask a person a question and wait for the answer. Give a JSON Schema if the answer must have a shape.",
			`"question"`, `"question":{"type":"string","minLength":1},"schema":{"type":"object"}`),
	}
}

func objectSchema(required, properties string) string {
	return `{"type":"object","required":[` + required + `],"properties":{` + properties + `},"additionalProperties":false}`
}

func define[T input](w workspace, name, description, required, properties string) harness.Tool {
	return Definition[T]{
		Name: name, Description: description, Schema: objectSchema(required, properties),
		Describe: func(ctx context.Context, _ harness.Turn, in T, call *harness.Call) { in.describe(ctx, w, call) },
		Run: func(ctx context.Context, _ harness.Turn, in T, step harness.Step) (any, error) {
			return in.run(ctx, w, step)
		},
	}.Tool()
}

type askUser struct {
	Question string          `json:"question"`
	Schema   json.RawMessage `json:"schema"`
}

func (a askUser) describe(_ context.Context, _ workspace, call *harness.Call) {
	call.Prompt, call.Question, call.Schema = a.Question, true, a.Schema
	if a.Schema != nil {
		if _, err := exactjson.CompileSchema("input.schema", string(a.Schema)); err != nil {
			call.Invalid = fault.From(err).Message
		}
	}
}

func (askUser) run(_ context.Context, _ workspace, step harness.Step) (any, error) { //nolint:unparam // It implements input.
	return map[string]json.RawMessage{"answer": step.Answer}, nil
}

// OnlyReads reports whether a built-in tool declares its calls read-only.
func OnlyReads(tool string) bool {
	return slices.Contains([]string{"read_file", "search", "recall", "unfold", "delegate"}, tool)
}
