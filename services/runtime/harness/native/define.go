package native

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"io/fs"
	"sync"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// Definition is a tool whose input is a Go value. Keys match exactly, so its fields need json tags.
type Definition[T any] struct {
	Name        string
	Description string
	Schema      string
	// Describe gets an input that fits the schema, and a call that an approver may edit within that schema.
	Describe func(ctx context.Context, turn harness.Turn, input T, call *harness.Call)
	// Run returns a value to be written as JSON. Its error is a failed result, of which the model is told.
	Run func(ctx context.Context, turn harness.Turn, input T, step harness.Step) (any, error)
}

// Tool adds the checking and decoding of input, and the encoding of results.
func (d Definition[T]) Tool() harness.Tool {
	schema := jsontext.Value(d.Schema)
	compiled := sync.OnceValues(func() (*exactjson.Schema, error) { return exactjson.OwnSchema(d.Schema) })
	return harness.Tool{
		Name: d.Name, Description: d.Description, Schema: schema,
		Describe: func(ctx context.Context, turn harness.Turn, call *harness.Call) {
			checker, err := compiled()
			if err == nil {
				err = checker.Validate("input", string(call.Input))
			}
			var input T
			if err == nil {
				err = json.Unmarshal(call.Input, &input)
			}
			if err != nil {
				call.Invalid = err.Error()
				return
			}
			call.Schema, call.Editable = schema, true
			d.Describe(ctx, turn, input, call)
		},
		Run: func(ctx context.Context, turn harness.Turn, step harness.Step) (harness.Result, error) {
			var input T
			if err := json.Unmarshal(step.Input, &input); err != nil {
				return resultOf(nil, err), nil
			}
			return resultOf(d.Run(ctx, turn, input, step)), nil
		},
	}
}

// failure is an error that comes with more than a message.
type failure struct {
	Message string `json:"error"`
	shellOutput
	kind harness.ErrorKind
}

func (f failure) Error() string { return f.Message }

func resultOf(output any, err error) harness.Result {
	if detailed, ok := errors.AsType[failure](err); ok {
		return harness.Result{Output: exactjson.Encode(detailed), Failed: true, Kind: detailed.kind}
	} else if err != nil {
		return harness.Result{Output: exactjson.Error(err.Error()), Failed: true, Kind: kindOf(err)}
	}
	return harness.Result{Output: exactjson.Encode(output)}
}

// kindOf classifies a built-in tool's error. Most say that the call asked for what is not there.
func kindOf(err error) harness.ErrorKind {
	if errors.Is(err, fs.ErrPermission) {
		return harness.ErrorPermanent
	}
	return harness.ErrorValidation
}
