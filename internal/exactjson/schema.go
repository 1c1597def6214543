package exactjson

import (
	"errors"
	"math/big"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/message"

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
		if broken, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
			exactBounds(broken)
		}
		// The first line only names the schema.
		_, causes, _ := strings.Cut(err.Error(), "\n")
		return fault.Field(field, "does not match the schema: %s", oneLine(causes))
	}
	return nil
}

// bound is a broken numeric limit. The library's own message rounds, and so can show two equal numbers.
type bound struct {
	jsonschema.ErrorKind
	want *big.Rat
}

func (b bound) LocalizedString(*message.Printer) string {
	digits, _ := b.want.FloatPrec()
	return "breaks " + b.KeywordPath()[0] + " " + b.want.FloatString(digits)
}

func exactBounds(broken *jsonschema.ValidationError) {
	switch limit := broken.ErrorKind.(type) {
	case *kind.Minimum:
		broken.ErrorKind = bound{limit, limit.Want}
	case *kind.Maximum:
		broken.ErrorKind = bound{limit, limit.Want}
	case *kind.ExclusiveMinimum:
		broken.ErrorKind = bound{limit, limit.Want}
	case *kind.ExclusiveMaximum:
		broken.ErrorKind = bound{limit, limit.Want}
	case *kind.MultipleOf:
		broken.ErrorKind = bound{limit, limit.Want}
	}
	for _, cause := range broken.Causes {
		exactBounds(cause)
	}
}

// oneLine also bounds the message, which can quote the whole value.
func oneLine(text string) string {
	const most = 1000
	text = strings.TrimPrefix(strings.Join(strings.Fields(text), " "), "- ")
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}
