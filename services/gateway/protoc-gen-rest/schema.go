package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reins-dev/reins/internal/restjson/shape"
	"github.com/reins-dev/reins/services/gateway/routes"
)

const (
	contractPackage = "reins.supervise.v1"
	contractVersion = "1"
	contractID      = "urn:june:supervise:" + contractVersion
)

type object = map[string]any

// schemas collects the definitions that one document refers to.
type schemas struct {
	prefix      string
	definitions object
	sources     map[string]protoreflect.FullName
	// closed holds the messages that a caller can send. They refuse unknown keys; the others may gain some.
	closed map[protoreflect.FullName]bool
	err    error
}

func newSchemas(prefix string, all []routes.Route) *schemas {
	s := &schemas{prefix: prefix, definitions: object{}, sources: map[string]protoreflect.FullName{}, closed: map[protoreflect.FullName]bool{}}
	for _, route := range all {
		s.close(route.Body)
	}
	return s
}

func (s *schemas) close(message *shape.Message) {
	if message == nil || s.closed[message.Desc.FullName()] {
		return
	}
	s.closed[message.Desc.FullName()] = true
	for _, field := range slices.Concat(message.Fields, message.Variants) {
		s.close(field.Message)
	}
}

func contractSchema(s *schemas, all []routes.Route, failure *shape.Message) object {
	s.ref(failure)
	for _, route := range all {
		for _, message := range []*shape.Message{route.Body, route.Reply} {
			if message != nil && message.Desc.FullName().Parent() == contractPackage {
				s.ref(message)
			}
		}
	}
	return object{
		"$schema": "https://json-schema.org/draft/2020-12/schema",
		"$id":     contractID,
		"title":   "The supervision contract, with the optional fields that Reins adds",
		"$defs":   s.definitions,
	}
}

func definitionName(desc protoreflect.MessageDescriptor) string {
	switch name := desc.FullName(); {
	case name == contractPackage+".ListPendingResponse":
		return "PendingPage"
	case strings.HasPrefix(string(name), "reins.audit."):
		return "Audit" + string(desc.Name())
	}
	return string(desc.Name())
}

// ref defines a message, without the fields in omit, and refers to it.
func (s *schemas) ref(message *shape.Message, omit ...*shape.Field) object {
	name, source := definitionName(message.Desc), message.Desc.FullName()
	switch earlier, ok := s.sources[name]; {
	case !ok:
		s.sources[name] = source
		s.definitions[name] = s.define(message, omit)
	case earlier != source:
		s.err = fmt.Errorf("%s and %s would both be named %s", earlier, source, name)
	}
	return object{"$ref": s.prefix + name}
}

func (s *schemas) define(message *shape.Message, omit []*shape.Field) object {
	closed := s.closed[message.Desc.FullName()]
	fields := slices.DeleteFunc(slices.Clone(message.Fields), func(field *shape.Field) bool { return slices.Contains(omit, field) })
	var schema object
	switch {
	case message.Desc.FullName() == shape.Answerers:
		user, policy := s.object(fields[:1], closed), s.object(fields[1:], closed)
		user["required"], policy["required"] = []string{"user"}, []string{"policy"}
		schema = object{"oneOf": []object{user, policy}}
	case message.Oneof == nil:
		schema = s.object(fields, closed)
	case closed:
		schema = s.closedVariants(message)
	default:
		schema = s.openVariants(message)
	}
	schema["description"] = description(message.Desc)
	addContractRules(message.Desc.FullName(), schema)
	return schema
}

// addContractRules adds what the contract demands and a proto cannot say.
func addContractRules(name protoreflect.FullName, schema object) {
	switch name {
	case contractPackage + ".PendingOrigin":
		maps.Copy(schema["properties"].(object), object{"principal": false, "raw": false})
	case contractPackage + ".PendingAction":
		schema["if"] = object{"properties": object{"status": object{"const": "pending"}}}
		schema["then"] = object{"properties": object{"resolution": false}}
		schema["else"] = object{"required": []string{"resolution"}}
	}
}

func (s *schemas) closedVariants(message *shape.Message) object {
	var choices []object
	for _, variant := range message.Variants {
		choice := s.object(slices.Concat(message.Fields, variant.Message.Fields), true)
		choice["description"] = description(variant.Desc)
		choices = append(choices, tagged(choice, object{"const": variant.Name}))
	}
	return object{"oneOf": choices}
}

// openVariants checks the known kinds and lets a later version's pass.
func (s *schemas) openVariants(message *shape.Message) object {
	var cases []object
	for _, variant := range message.Variants {
		for _, field := range variant.Message.Fields {
			if field.Name == shape.Tag || message.Field(field.Name) != nil {
				s.err = fmt.Errorf("%s is flattened into %s, which has that key too", field.Desc.FullName(), message.Desc.FullName())
			}
		}
		then := s.object(variant.Message.Fields, false)
		then["description"] = description(variant.Desc)
		cases = append(cases, object{"if": object{"properties": object{shape.Tag: object{"const": variant.Name}}}, "then": then})
	}
	schema := s.object(message.Fields, false)
	schema["allOf"] = cases
	return tagged(schema, object{"type": "string", "description": description(message.Oneof), "examples": shape.Names(message.Variants)})
}

func tagged(schema, tag object) object {
	others, _ := schema["required"].([]string)
	schema["required"] = append([]string{shape.Tag}, others...)
	schema["properties"].(object)[shape.Tag] = tag
	return schema
}

func (s *schemas) object(fields []*shape.Field, closed bool) object {
	properties := object{}
	var needed []string
	for _, field := range fields {
		property := s.field(field)
		property["description"] = description(field.Desc)
		properties[field.Name] = property
		if field.Required {
			needed = append(needed, field.Name)
		}
	}
	schema := object{"type": "object", "properties": properties}
	if needed != nil {
		schema["required"] = needed
	}
	if closed {
		schema["additionalProperties"] = false
	}
	return schema
}

func (s *schemas) field(field *shape.Field) object {
	if field.Desc.IsList() {
		return object{"type": "array", "items": s.value(field)}
	}
	return s.value(field)
}

func (s *schemas) value(field *shape.Field) object {
	switch field.Kind {
	case shape.String:
		return object{"type": "string"}
	case shape.Raw:
		return object{}
	case shape.Bytes:
		return object{"type": "string", "contentEncoding": "base64"}
	case shape.Bool:
		return object{"type": "boolean"}
	case shape.Int:
		return object{"type": "integer"}
	case shape.Uint:
		return object{"type": "integer", "minimum": 0}
	case shape.Enum:
		return object{"type": "string", "enum": field.EnumNames()}
	case shape.Timestamp:
		return object{"type": "string", "format": "date-time"}
	case shape.Duration:
		return object{"type": "string", "pattern": `^(0|(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+)$`, "examples": []string{"30s", "24h"}}
	case shape.Object:
		return s.ref(field.Message)
	}
	s.err = fmt.Errorf("the type of %s has no REST form", field.Desc.FullName())
	return object{}
}
