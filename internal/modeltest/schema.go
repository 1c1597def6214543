package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
)

// checkTop holds what Anthropic and OpenAI both ask of a tool's schema.
func checkTop(text json.RawMessage, refused ...string) (schema object, _ error) {
	if _ = json.Unmarshal(text, &schema); schema["type"] != "object" {
		return nil, errors.New("the schema must have type 'object'")
	}
	for _, keyword := range append(refused, "oneOf", "allOf", "anyOf") {
		if schema[keyword] != nil {
			return nil, fmt.Errorf("the schema does not support %s at the top level", keyword)
		}
	}
	return schema, nil
}

// checkParameters holds what OpenAI asks of a function's schema, which may be left out.
func checkParameters(name string, text json.RawMessage) error {
	if text == nil {
		return nil
	}
	schema, err := checkTop(text, "enum", "not")
	switch {
	case err != nil:
	case schema["properties"] == nil:
		err = errors.New("object schema missing properties")
	case lacksItems(schema):
		err = errors.New("array schema missing items")
	default:
		return nil
	}
	return fmt.Errorf("invalid schema for function '%s': %w", name, err)
}

func lacksItems(value any) bool {
	schema, isSchema := value.(object)
	properties, _ := schema["properties"].(object)
	for _, property := range properties {
		if lacksItems(property) {
			return true
		}
	}
	return isSchema && (schema["type"] == "array" && schema["items"] == nil || lacksItems(schema["items"]))
}
