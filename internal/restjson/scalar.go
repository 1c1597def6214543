package restjson

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/reins-dev/reins/internal/restjson/shape"
)

// SetParameter sets a field from the text that a URL gives for it. A list takes items separated by commas.
func SetParameter(message proto.Message, field *shape.Field, text string) error {
	reflected := message.ProtoReflect()
	if !field.Desc.IsList() {
		value, err := parseScalar(field.Name, text, field)
		if err == nil {
			reflected.Set(field.Desc, value)
		}
		return err
	}
	for item := range strings.SplitSeq(text, ",") {
		value, err := parseScalar(field.Name, item, field)
		if err != nil {
			return err
		}
		reflected.Mutable(field.Desc).List().Append(value)
	}
	return nil
}

func parseScalar(path, text string, field *shape.Field) (protoreflect.Value, error) {
	value, ok := scalar(text, field)
	if !ok {
		return protoreflect.Value{}, invalid(path, "must be %s", expected(field))
	}
	return protoreflect.ValueOf(value), nil
}

func scalar(text string, field *shape.Field) (any, bool) {
	switch field.Kind {
	case shape.String, shape.Raw:
		return text, utf8.ValidString(text)
	case shape.Bytes:
		data, err := base64.StdEncoding.DecodeString(text)
		return data, err == nil
	case shape.Bool:
		return text == "true", text == "true" || text == "false"
	case shape.Int:
		n, err := strconv.ParseInt(text, 10, field.Bits)
		if field.Bits == 32 {
			return int32(n), err == nil
		}
		return n, err == nil
	case shape.Uint:
		n, err := strconv.ParseUint(text, 10, field.Bits)
		if field.Bits == 32 {
			return uint32(n), err == nil
		}
		return n, err == nil
	case shape.Enum:
		for number, name := range field.Values {
			if name == text {
				return number, true
			}
		}
	case shape.Timestamp:
		at, err := time.Parse(time.RFC3339Nano, text)
		// An offset can carry a time past the years that RFC 3339 can write in UTC.
		return timestamppb.New(at).ProtoReflect(), err == nil && at.UTC().Year() >= 0 && at.UTC().Year() <= 9999
	case shape.Duration:
		d, err := time.ParseDuration(text)
		return durationpb.New(d).ProtoReflect(), err == nil
	}
	return nil, false
}

func expected(field *shape.Field) string {
	switch field.Kind {
	case shape.Bytes:
		return "a string in base64"
	case shape.Bool:
		return "true or false"
	case shape.Int:
		return fmt.Sprintf("a whole number that fits %d bits", field.Bits)
	case shape.Uint:
		return fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-field.Bits))
	case shape.Enum:
		return "one of " + strings.Join(field.EnumNames(), ", ")
	case shape.Timestamp:
		return `a time such as "2030-01-31T09:00:00Z"`
	case shape.Duration:
		return `a duration such as "30s" or "24h"`
	}
	return "a string of UTF-8 text"
}
