package native

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// input is what a tool is called with. Its JSON has been checked against the tool's schema.
type input interface {
	// describe fills in what the approver is asked.
	describe(*harness.Call)
	run(ctx context.Context, box sandbox.Sandbox, answer json.RawMessage) (output any, err error)
}

type tool struct {
	schema   string
	compiled func() (*exactjson.Schema, error)
	decode   func(json.RawMessage) (input, error)
}

var tools = map[string]tool{
	"shell":      define[shell](`"command"`, `"command":{"type":"string","minLength":1},"timeoutSeconds":{"type":"integer","minimum":1,"maximum":86400}`),
	"read_file":  define[readFile](`"path"`, pathProperty),
	"write_file": define[writeFile](`"path","content"`, pathProperty+`,"content":{"type":"string"}`),
	"edit_file":  define[editFile](`"path","oldText","newText"`, pathProperty+`,"oldText":{"type":"string","minLength":1},"newText":{"type":"string"}`),
	"ask_user":   define[askUser](`"question"`, `"question":{"type":"string","minLength":1},"schema":{"type":"object"}`),
}

const pathProperty = `"path":{"type":"string","minLength":1}`

func define[T input](required, properties string) tool {
	schema := `{"type":"object","required":[` + required + `],"properties":{` + properties + `},"additionalProperties":false}`
	return tool{
		schema:   schema,
		compiled: sync.OnceValues(func() (*exactjson.Schema, error) { return exactjson.CompileSchema("schema", schema) }),
		decode: func(text json.RawMessage) (input, error) {
			var value T
			err := json.Unmarshal(text, &value)
			return value, err
		},
	}
}

// describe turns a model's call into what the engine gates. An edit is held to the same schema as the call.
func describe(name string, text json.RawMessage) harness.Call {
	call := harness.Call{Tool: name, Input: text}
	tool, known := tools[name]
	if !known {
		call.Invalid = fmt.Sprintf("there is no tool %q; the tools are %s", name, strings.Join(slices.Sorted(maps.Keys(tools)), ", "))
		return call
	}
	schema, err := tool.compiled()
	if err == nil {
		err = schema.Validate("input", string(text))
	}
	var decoded input
	if err == nil {
		decoded, err = tool.decode(text)
	}
	if err != nil {
		call.Invalid = err.Error()
		return call
	}
	call.Schema, call.Editable = json.RawMessage(tool.schema), true
	decoded.describe(&call)
	return call
}

// failure is an error that comes with more than a message.
type failure struct {
	Message string `json:"error"`
	shellOutput
}

func (f failure) Error() string { return f.Message }

func (t tool) run(ctx context.Context, box sandbox.Sandbox, step harness.Step) harness.Result {
	decoded, err := t.decode(step.Input)
	var output any
	if err == nil {
		output, err = decoded.run(ctx, box, step.Answer)
	}
	if detailed, ok := err.(failure); ok { //nolint:errorlint // Tools return it as it is.
		return harness.Result{Output: exactjson.Encode(detailed), Failed: true}
	} else if err != nil {
		return harness.Result{Output: exactjson.Error(err.Error()), Failed: true}
	}
	return harness.Result{Output: exactjson.Encode(output)}
}

type askUser struct {
	Question string          `json:"question"`
	Schema   json.RawMessage `json:"schema"`
}

func (a askUser) describe(call *harness.Call) {
	call.Prompt, call.Question, call.Schema = a.Question, true, a.Schema
	if a.Schema != nil {
		if _, err := exactjson.CompileSchema("input.schema", string(a.Schema)); err != nil {
			call.Invalid = fault.From(err).Message
		}
	}
}

func (askUser) run(_ context.Context, _ sandbox.Sandbox, answer json.RawMessage) (any, error) {
	return map[string]json.RawMessage{"answer": answer}, nil
}
