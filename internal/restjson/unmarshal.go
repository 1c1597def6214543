package restjson

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/restjson/shape"
	"github.com/reins-dev/reins/internal/usertext"
)

// Unmarshal replaces a message with the one that data holds. Its errors are fault.Invalid and name the field.
// Required fields are left for the services to check, as they must for gRPC.
func Unmarshal(data []byte, message proto.Message) error {
	return UnmarshalExcept(data, message, nil)
}

// UnmarshalExcept is Unmarshal for a body that may not hold some keys, because the URL gives them.
func UnmarshalExcept(data []byte, message proto.Message, inURL []string) error {
	proto.Reset(message)
	value, err := oneValue(bytes.TrimPrefix(data, []byte("\uFEFF")))
	if err != nil {
		return err
	}
	reflected := message.ProtoReflect()
	return readObject("", value, Shape(reflected.Descriptor()), reflected, inURL)
}

// oneValue checks all the syntax, so that the functions below meet no such error.
func oneValue(data []byte) (jsontext.Value, error) {
	if value := jsontext.Value(data); value.IsValid() {
		return bytes.TrimSpace(value), nil
	}
	_, err := jsontext.NewDecoder(bytes.NewBuffer(data)).ReadValue()
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		return nil, invalid("", "is empty; send a JSON object")
	case ok && syntax.JSONPointer == "" && !utf8.Valid(data):
		return nil, invalid("", "is not UTF-8 text")
	case !ok:
		return nil, invalid("", "has more after its JSON value")
	}
	path := strings.Join(slices.Collect(syntax.JSONPointer.Tokens()), ".")
	if errors.Is(err, jsontext.ErrDuplicateName) {
		return nil, invalid(path, "appears twice")
	}
	return nil, invalid(path, "is not valid JSON: %v at byte %d, line %d", syntax.Err, syntax.ByteOffset, usertext.Line(string(data), syntax.ByteOffset))
}

func invalid(path, format string, args ...any) error {
	const longest = 200
	switch {
	case path == "":
		path = "body"
	case len(path) > longest:
		path = path[:longest] + "…"
	}
	return fault.Field(strings.ToValidUTF8(path, "\uFFFD"), format, args...)
}

func child(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}

type member struct {
	name  string
	value jsontext.Value
}

// members splits a valid object or array. It stops after most, which bounds the work spent on unknown keys.
func members(container jsontext.Value, most int) []member {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(container), jsontext.AllowDuplicateNames(true))
	opening, _ := decoder.ReadToken()
	named := opening.Kind() == '{'
	var all []member
	for len(all) < most && decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var name string
		if named {
			token, _ := decoder.ReadToken()
			name = token.String()
		}
		value, _ := decoder.ReadValue()
		end := int(decoder.InputOffset())
		all = append(all, member{name, container[end-len(value) : end]})
	}
	return all
}

func readObject(path string, value jsontext.Value, form *shape.Message, message protoreflect.Message, inURL []string) error {
	const moreKeysThanAnyMessage = 256
	if value.Kind() != '{' {
		return invalid(path, "must be an object")
	}
	given := members(value, moreKeysThanAnyMessage)
	variant, err := readTag(path, given, form)
	if err != nil {
		return err
	}
	var flattened protoreflect.Message
	if variant != nil {
		flattened = message.Mutable(variant.Desc).Message()
	}
	for _, m := range given {
		switch field := form.Field(m.name); {
		case slices.Contains(inURL, m.name):
			err = invalid(m.name, "belongs in the URL, not in the body")
		case field != nil:
			err = readField(child(path, m.name), m.value, field, message)
		case variant != nil && m.name == shape.Tag:
		case variant != nil && variant.Message.Field(m.name) != nil:
			err = readField(child(path, m.name), m.value, variant.Message.Field(m.name), flattened)
		default:
			err = invalid(child(path, m.name), "is not a known field; %s", knownKeys(form, variant, inURL))
		}
		if err != nil {
			return err
		}
	}
	if form.Desc.FullName() == shape.Answerers {
		return checkAnswerers(path, len(given), form, message)
	}
	return nil
}

// readTag returns nil for a message with no variants.
func readTag(path string, given []member, form *shape.Message) (*shape.Field, error) {
	if form.Oneof == nil {
		return nil, nil
	}
	problem := "is required, and must be one of %s"
	if i := slices.IndexFunc(given, func(m member) bool { return m.name == shape.Tag }); i >= 0 {
		tag, _ := unquote(given[i].value)
		if variant := form.Variant(tag); variant != nil {
			return variant, nil
		}
		problem = "must be one of %s"
	}
	return nil, invalid(child(path, shape.Tag), problem, strings.Join(shape.Names(form.Variants), ", "))
}

func knownKeys(form *shape.Message, variant *shape.Field, inURL []string) string {
	keys := slices.DeleteFunc(shape.Names(form.Fields), func(key string) bool { return slices.Contains(inURL, key) })
	if variant != nil {
		keys = slices.Concat([]string{shape.Tag}, keys, shape.Names(variant.Message.Fields))
	}
	if len(keys) == 0 {
		return "this body has none"
	}
	return "the fields are " + strings.Join(keys, ", ")
}

// checkAnswerers counts keys, since the message cannot tell an empty name from an absent one.
func checkAnswerers(path string, keys int, form *shape.Message, message protoreflect.Message) error {
	has := func(name string) bool { return message.Has(form.Field(name).Desc) }
	if keys == 1 && (has("user") || has("policy")) || keys == 2 && has("policy") && has("scope") {
		return nil
	}
	return invalid(path, `must be either {"user": NAME} or {"policy": NAME, "scope"?: VALUE}`)
}

func readField(path string, value jsontext.Value, field *shape.Field, message protoreflect.Message) error {
	if !field.Desc.IsList() {
		read, err := readValue(path, value, field, func() protoreflect.Value { return message.NewField(field.Desc) })
		if err == nil {
			message.Set(field.Desc, read)
		}
		return err
	}
	if value.Kind() != '[' {
		return invalid(path, "must be an array")
	}
	list := message.Mutable(field.Desc).List()
	for i, item := range members(value, len(value)) {
		read, err := readValue(fmt.Sprintf("%s[%d]", path, i), item.value, field, list.NewElement)
		if err != nil {
			return err
		}
		list.Append(read)
	}
	return nil
}

func readValue(path string, value jsontext.Value, field *shape.Field, blank func() protoreflect.Value) (protoreflect.Value, error) {
	switch field.Kind {
	case shape.Object:
		object := blank()
		return object, readObject(path, value, field.Message, object.Message(), nil)
	case shape.Raw, shape.Bool, shape.Int, shape.Uint:
		return parseScalar(path, string(value), field)
	}
	text, ok := unquote(value)
	if !ok {
		return protoreflect.Value{}, invalid(path, "must be %s", expected(field))
	}
	return parseScalar(path, text, field)
}

func unquote(value jsontext.Value) (string, bool) {
	text, err := jsontext.AppendUnquote(make([]byte, 0, len(value)), value)
	return string(text), err == nil
}
