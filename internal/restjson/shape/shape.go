// Package shape says what JSON form each proto message has. The codec and the schema generator both follow it.
package shape

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Tag is the key that tells the variants of a message apart.
const Tag = "kind"

// Answerers is the one message whose fields exclude each other without a oneof.
const Answerers protoreflect.FullName = "reins.supervise.v1.Answerers"

// Kind is the JSON form of one value.
type Kind int

// The forms. Unsupported ones, such as maps, are refused when code is generated.
const (
	Unsupported Kind = iota
	String
	Raw
	Bytes
	Bool
	Int
	Uint
	Enum
	Timestamp
	Duration
	Object
)

// Message is a JSON object.
type Message struct {
	Desc   protoreflect.MessageDescriptor
	Fields []*Field
	// Oneof is flattened: the object holds Tag and the fields of the variant that is set.
	Oneof    protoreflect.OneofDescriptor
	Variants []*Field
}

// Field is a member of an object, or a variant.
type Field struct {
	Desc protoreflect.FieldDescriptor
	// Name is the field's key, or the variant's tag.
	Name     string
	Kind     Kind
	Required bool
	// Bits is the width of an Int or a Uint.
	Bits int
	// Values names an Enum's numbers, all but zero.
	Values map[protoreflect.EnumNumber]string
	// Message is the form of an Object.
	Message *Message
}

// Of returns the form of a message.
func Of(desc protoreflect.MessageDescriptor, required func(protoreflect.FieldDescriptor) bool) *Message {
	return builder{required, map[protoreflect.FullName]*Message{}}.message(desc)
}

// Field returns the field with a key, or nil.
func (m *Message) Field(name string) *Field { return named(m.Fields, name) }

// Variant returns the variant with a tag, or nil.
func (m *Message) Variant(tag string) *Field { return named(m.Variants, tag) }

func named(fields []*Field, name string) *Field {
	for _, field := range fields {
		if field.Name == name {
			return field
		}
	}
	return nil
}

// Names lists the keys of fields, or the tags of variants.
func Names(fields []*Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// EnumNames lists an Enum's values in the order of their declaration.
func (f *Field) EnumNames() []string {
	var names []string
	for i, values := 0, f.Desc.Enum().Values(); i < values.Len(); i++ {
		if name, ok := f.Values[values.Get(i).Number()]; ok {
			names = append(names, name)
		}
	}
	return names
}

// Always reports whether the field is written even when it holds its zero value.
func (f *Field) Always() bool {
	switch {
	case f.Desc.HasPresence():
		return false
	case f.Desc.IsList(), f.Kind == String, f.Kind == Bytes:
		return f.Required
	}
	return f.Kind == Bool || f.Kind == Int || f.Kind == Uint
}

type builder struct {
	required func(protoreflect.FieldDescriptor) bool
	built    map[protoreflect.FullName]*Message
}

func (b builder) message(desc protoreflect.MessageDescriptor) *Message {
	if known, ok := b.built[desc.FullName()]; ok {
		return known
	}
	message := &Message{Desc: desc}
	b.built[desc.FullName()] = message
	for i := range desc.Fields().Len() {
		field := b.field(desc.Fields().Get(i))
		oneof := field.Desc.ContainingOneof()
		if oneof == nil || field.Kind != Object || oneof.Name() != "kind" && oneof.Name() != "change" {
			message.Fields = append(message.Fields, field)
			continue
		}
		field.Name = strings.Replace(string(field.Desc.Name()), "_", ".", 1)
		message.Oneof, message.Variants = oneof, append(message.Variants, field)
	}
	return message
}

func (b builder) field(desc protoreflect.FieldDescriptor) *Field {
	field := &Field{Desc: desc, Name: desc.JSONName(), Required: b.required(desc)}
	switch desc.Kind() {
	case protoreflect.StringKind:
		field.Kind = String
		if strings.HasSuffix(string(desc.Name()), "_json") {
			field.Kind, field.Name = Raw, strings.TrimSuffix(field.Name, "Json")
		}
	case protoreflect.BytesKind:
		field.Kind = Bytes
	case protoreflect.BoolKind:
		field.Kind = Bool
	case protoreflect.Int32Kind:
		field.Kind, field.Bits = Int, 32
	case protoreflect.Int64Kind:
		field.Kind, field.Bits = Int, 64
	case protoreflect.Uint32Kind:
		field.Kind, field.Bits = Uint, 32
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		field.Kind, field.Bits = Uint, 64
	case protoreflect.EnumKind:
		field.Kind, field.Values = Enum, enumValues(desc.Enum())
	case protoreflect.MessageKind:
		switch name := desc.Message().FullName(); {
		case name == "google.protobuf.Timestamp":
			field.Kind = Timestamp
		case name == "google.protobuf.Duration":
			field.Kind = Duration
		case !desc.IsMap() && name.Parent() != "google.protobuf":
			field.Kind, field.Message = Object, b.message(desc.Message())
		}
	}
	return field
}

// enumValues relies on buf's lint rules: the zero value is the prefix and "UNSPECIFIED".
func enumValues(enum protoreflect.EnumDescriptor) map[protoreflect.EnumNumber]string {
	values := enum.Values()
	prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
	names := map[protoreflect.EnumNumber]string{}
	for i := 1; i < values.Len(); i++ {
		names[values.Get(i).Number()] = strings.ToLower(strings.TrimPrefix(string(values.Get(i).Name()), prefix))
	}
	return names
}
