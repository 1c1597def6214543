package exactjson

import (
	"errors"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reins-dev/reins/internal/fault"
)

// Schema is a compiled JSON Schema.
type Schema struct{ compiled *jsonschema.Schema }

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point inside the schema")
}

// CompileSchema compiles a schema that refers to nothing outside itself: no file and no URL.
func CompileSchema(field, text string) (*Schema, error) {
	const location = "reins:///schema"
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return nil, fault.Field(field, "is not valid JSON: %v", err)
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, fault.Field(field, "is not a usable JSON Schema: %s", oneLine(err.Error()))
	}
	return &Schema{compiled}, nil
}

// Validate says where a JSON value breaks the schema.
func (s *Schema) Validate(field, text string) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return fault.Field(field, "is not valid JSON: %v", err)
	}
	if err := s.compiled.Validate(value); err != nil {
		// The first line only names the schema.
		_, causes, _ := strings.Cut(err.Error(), "\n")
		return fault.Field(field, "does not match the schema: %s", oneLine(causes))
	}
	return nil
}

// oneLine also bounds the message, which can quote the whole value.
func oneLine(message string) string {
	const most = 1000
	message = strings.TrimPrefix(strings.Join(strings.Fields(message), " "), "- ")
	if len(message) > most {
		return strings.ToValidUTF8(message[:most], "") + "…"
	}
	return message
}
