package exactjson

import (
	"encoding/json/jsontext"
	"errors"
	"math/big"
	"net/url"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/message"

	"github.com/reins-dev/reins/internal/fault"
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	// meter is nil for a schema of Reins's own.
	meter *meter
}

const location = "reins:///schema"

type noLoader struct{}

func (noLoader) Load(string) (any, error) {
	return nil, errors.New("a $ref may only point inside the schema")
}

// CompileSchema compiles a schema that refers to nothing outside itself: no file and no URL. Its cost is bounded.
func CompileSchema(field, text string) (*Schema, error) {
	document, _, err := decodeBounded(field, text)
	if err != nil {
		return nil, err
	}
	s, compiler := &Schema{meter: &meter{}}, jsonschema.NewCompiler()
	compiler.UseRegexpEngine(s.meter.compilePattern)
	err = s.meter.run(field, 0, func() (err error) {
		if s.compiled, err = compile(field, compiler, document); err != nil {
			return err
		}
		roots := append(dynamicAnchors(compiler, document), s.compiled)
		seen := map[*jsonschema.Schema]bool{}
		for _, root := range roots {
			s.meter.attach(root, seen)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// OwnSchema is CompileSchema for a schema that is part of the program, whose checks need not take turns at a meter.
func OwnSchema(text string) (*Schema, error) {
	document, _, err := decodeBounded("schema", text)
	if err != nil {
		return nil, err
	}
	compiled, err := compile("schema", jsonschema.NewCompiler(), document)
	return &Schema{compiled: compiled}, err
}

func compile(field string, compiler *jsonschema.Compiler, document any) (*jsonschema.Schema, error) {
	compiler.UseLoader(noLoader{})
	compiler.AssertFormat()
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(location)
	if err != nil {
		return nil, fault.Field(field, "is not a usable JSON Schema: %s", oneLine(err.Error()))
	}
	return compiled, nil
}

// dynamicAnchors returns the subschemas that a check can reach though no other one points to them.
func dynamicAnchors(compiler *jsonschema.Compiler, document any) (found []*jsonschema.Schema) {
	visit(document, nil, func(value any, path []string) {
		if object, _ := value.(map[string]any); object["$dynamicAnchor"] != nil {
			var pointer jsontext.Pointer
			for _, token := range path {
				pointer = pointer.AppendToken(token)
			}
			anchor, _ := compiler.Compile(location + "#" + url.PathEscape(string(pointer))) // It may be data, as in a const.
			found = append(found, anchor)
		}
	})
	return found
}

// Validate says where a JSON value breaks the schema.
func (s *Schema) Validate(field, text string) error {
	value, depth, err := decodeBounded(field, text)
	if err != nil {
		return err
	}
	check := func() error {
		broken, ok := errors.AsType[*jsonschema.ValidationError](s.compiled.Validate(value))
		if !ok {
			return nil
		}
		tidy(broken, new(causesShown))
		// The first line only names the schema.
		_, causes, _ := strings.Cut(broken.Error(), "\n")
		return fault.Field(field, "does not match the schema: %s", oneLine(causes))
	}
	if s.meter == nil {
		return check()
	}
	return s.meter.run(field, depth, check)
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

// causesShown is more than a message has room for.
const causesShown = 100

// tidy words a failure for its reader, and drops the causes that would not be shown.
func tidy(broken *jsonschema.ValidationError, left *int) {
	switch limit := broken.ErrorKind.(type) {
	case *kind.Format:
		// The meter's hook wraps the failure of an enum, a const or a format.
		if early, ok := errors.AsType[*jsonschema.ValidationError](limit.Err); ok {
			broken.ErrorKind = early.Causes[0].ErrorKind
		}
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
	for i, cause := range broken.Causes {
		if *left--; *left < 0 {
			broken.Causes = broken.Causes[:i]
			return
		}
		tidy(cause, left)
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
