package provider

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
)

// acceptable returns a tool's schema in a form that providers take. MCP allows any JSON Schema, and one that a provider
// dislikes fails every request. The result may allow more, since calls are still checked against the original.
func acceptable(schema json.RawMessage) json.RawMessage {
	var root object
	if exactjson.Decode(schema, &root) != nil || root == nil {
		root = object{}
	}
	properties, changed := root["properties"].(object)
	if changed = !changed || root["type"] != "object"; properties == nil {
		properties = object{}
	}
	// These are refused at the top, so the model gets them as words, and their properties as optional ones.
	moved := object{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "enum", "not"} {
		if value, found := root[keyword]; found {
			moved[keyword] = value
			delete(root, keyword)
		}
	}
	if len(moved) > 0 {
		description, _ := root["description"].(string)
		root["description"] = strings.TrimSpace(description + "\nThe arguments must also satisfy: " + string(exactjson.EncodeDecoded(moved)))
		for name, forms := range branchProperties(root, moved) {
			if properties[name] == nil {
				properties[name] = object{"anyOf": forms}
			}
		}
	}
	root["type"], root["properties"] = "object", properties
	if itemized := giveArraysItems(root); !changed && !itemized && len(moved) == 0 {
		return schema // Its order and numbers stay as they were written.
	}
	return exactjson.EncodeDecoded(root)
}

// branchProperties gathers the different forms that each property has in a schema's branches.
func branchProperties(root, branching object) map[string][]any {
	forms := map[string][]any{}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		branches, _ := branching[keyword].([]any)
		for _, branch := range branches {
			properties, _ := resolve(root, branch)["properties"].(object)
			for name, form := range properties {
				if !slices.ContainsFunc(forms[name], func(known any) bool { return reflect.DeepEqual(known, form) }) {
					forms[name] = append(forms[name], form)
				}
			}
		}
	}
	return forms
}

// resolve follows a reference within the root, if the schema is one.
func resolve(root object, schema any) object {
	found, _ := schema.(object)
	reference, _ := found["$ref"].(string)
	if path, local := strings.CutPrefix(reference, "#/"); local {
		found = root
		for name := range strings.SplitSeq(path, "/") {
			found, _ = found[name].(object)
		}
	}
	return found
}

// giveArraysItems spells out that an array with no "items" takes any, as OpenAI requires.
func giveArraysItems(value any) (changed bool) {
	schema, _ := value.(object)
	types, _ := schema["type"].([]any)
	if (schema["type"] == "array" || slices.Contains(types, "array")) && schema["items"] == nil {
		schema["items"], changed = object{}, true
	}
	inner := []any{schema["items"], schema["additionalProperties"]}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "prefixItems"} {
		branches, _ := schema[keyword].([]any)
		inner = append(inner, branches...)
	}
	for _, keyword := range []string{"properties", "$defs", "definitions"} {
		named, _ := schema[keyword].(object)
		for _, each := range named {
			inner = append(inner, each)
		}
	}
	for _, each := range inner {
		changed = each != nil && giveArraysItems(each) || changed
	}
	return changed
}
