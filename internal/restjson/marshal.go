package restjson

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"fmt"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins-dev/reins/internal/restjson/shape"
)

// Marshal returns the REST form of a message, on one line.
func Marshal(message proto.Message) ([]byte, error) {
	return Append(make([]byte, 0, 512), message)
}

// Append is Marshal into a buffer.
func Append(out []byte, message proto.Message) ([]byte, error) {
	reflected := message.ProtoReflect()
	return appendObject(out, Shape(reflected.Descriptor()), reflected)
}

func appendObject(out []byte, form *shape.Message, message protoreflect.Message) ([]byte, error) {
	out = append(out, '{')
	var variant *shape.Field
	for _, candidate := range form.Variants {
		if message.Has(candidate.Desc) {
			variant = candidate
			out = appendPlain(appendKey(out, shape.Tag), variant.Name)
			break
		}
	}
	out, err := appendFields(out, form, message)
	if err == nil && variant != nil {
		out, err = appendFields(out, variant.Message, message.Get(variant.Desc).Message())
	}
	return append(out, '}'), err
}

func appendFields(out []byte, form *shape.Message, message protoreflect.Message) (_ []byte, err error) {
	for _, field := range form.Fields {
		if !message.Has(field.Desc) && !field.Always() {
			continue
		}
		out = appendKey(out, field.Name)
		if value := message.Get(field.Desc); field.Desc.IsList() {
			out, err = appendList(out, field, value.List())
		} else {
			out, err = appendValue(out, field, value)
		}
		if err != nil {
			return out, fmt.Errorf("%s: %w", field.Name, err)
		}
	}
	return out, nil
}

func appendList(out []byte, field *shape.Field, list protoreflect.List) (_ []byte, err error) {
	out = append(out, '[')
	for i := 0; i < list.Len() && err == nil; i++ {
		if i > 0 {
			out = append(out, ',')
		}
		out, err = appendValue(out, field, list.Get(i))
	}
	return append(out, ']'), err
}

func appendValue(out []byte, field *shape.Field, value protoreflect.Value) ([]byte, error) {
	switch field.Kind {
	case shape.String:
		// The only error is for bytes that are not UTF-8, which it has replaced with U+FFFD.
		out, _ = jsontext.AppendQuote(out, value.String())
		return out, nil
	case shape.Raw:
		return appendRaw(out, value.String())
	case shape.Bytes:
		return appendPlain(out, base64.StdEncoding.EncodeToString(value.Bytes())), nil
	case shape.Bool:
		return strconv.AppendBool(out, value.Bool()), nil
	case shape.Int:
		return strconv.AppendInt(out, value.Int(), 10), nil
	case shape.Uint:
		return strconv.AppendUint(out, value.Uint(), 10), nil
	case shape.Enum:
		if name, ok := field.Values[value.Enum()]; ok {
			return appendPlain(out, name), nil
		}
	case shape.Timestamp:
		at := value.Message().Interface().(*timestamppb.Timestamp).AsTime()
		return append(at.AppendFormat(append(out, '"'), time.RFC3339Nano), '"'), nil
	case shape.Duration:
		return appendPlain(out, shortDuration(value.Message().Interface().(*durationpb.Duration).AsDuration())), nil
	case shape.Object:
		return appendObject(out, field.Message, value.Message())
	}
	return out, fmt.Errorf("%v has no JSON form", value)
}

// appendRaw checks the text, so that it cannot add keys to the object around it, or lines to a stream.
func appendRaw(out []byte, text string) ([]byte, error) {
	raw := jsontext.Value(append(out, text...))
	value := raw[len(out):]
	if !strings.Contains(text, "\n") && !strings.Contains(text, "\r") && value.IsValid() {
		return raw, nil
	}
	err := value.Compact()
	return append(out, value...), err
}

func appendKey(out []byte, name string) []byte {
	if out[len(out)-1] != '{' {
		out = append(out, ',')
	}
	return append(appendPlain(out, name), ':')
}

// appendPlain quotes text that needs no escapes.
func appendPlain(out []byte, text string) []byte {
	return append(append(append(out, '"'), text...), '"')
}

func shortDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
