// Package exactjson handles JSON as text, so that every reader sees the numbers and key order that were written.
package exactjson

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strings"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/usertext"
)

// Compact checks that text is one JSON value of at most size bytes, and returns it without white space.
// A duplicate key is refused, since an approver and a tool could read it differently.
func Compact(field, text string, size int) (string, error) {
	if err := limits.Size(field, text, size); err != nil {
		return "", err
	}
	value := jsontext.Value(text)
	if err := value.Compact(jsontext.AllowDuplicateNames(false), jsontext.AllowInvalidUTF8(false)); err != nil {
		problem := strings.TrimPrefix(err.Error(), "jsontext: ")
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && strings.Contains(text, "\n") {
			problem = fmt.Sprintf("line %d: %s", usertext.Line(text, syntax.ByteOffset), problem)
		}
		return "", fault.Field(field, "is not valid JSON: %s", problem)
	}
	if tooDeep(text) {
		return "", fault.Field(field, "is nested deeper than %d levels", limits.JSONDepth)
	}
	return string(value), nil
}

// Optional is Compact for a field that may be absent.
func Optional(field, text string, size int) (string, error) {
	if text == "" {
		return "", nil
	}
	return Compact(field, text, size)
}

// tooDeep takes valid JSON, and so has only to tell brackets from strings.
func tooDeep(text string) bool {
	if strings.Count(text, "[")+strings.Count(text, "{") <= limits.JSONDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= limits.JSONDepth; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > limits.JSONDepth
}

// Encode returns the JSON of a value that Reins built. Bytes that are not UTF-8 become U+FFFD. A duplicate key in
// raw JSON from outside stays, for Compact to refuse.
func Encode(value any) []byte {
	text, err := json.Marshal(value, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	if err != nil {
		panic(err) // Only a type that has no JSON form gets here.
	}
	return text
}

// Error returns the result of a failed step.
func Error(message string) []byte {
	return Encode(map[string]string{"error": message})
}
