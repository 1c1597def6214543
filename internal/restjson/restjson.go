// Package restjson converts between proto messages and their REST form.
//
// Keys are lowerCamel. A string field x_json holds the raw value of x. Enums are lower case, without their prefix.
// What is empty is left out, except numbers, plain bools, and strings and lists whose comment starts with "Required.".
// A oneof named kind or change is flattened beside a "kind" tag: the field's name, with a dot for its first underscore.
package restjson

import (
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/reins-dev/reins/gen/openapi"
	"github.com/reins-dev/reins/internal/restjson/shape"
)

// shapes only remembers the results of a pure function.
var shapes sync.Map

// Shape returns the JSON form of a message type.
func Shape(desc protoreflect.MessageDescriptor) *shape.Message {
	known, ok := shapes.Load(desc)
	if !ok {
		known, _ = shapes.LoadOrStore(desc, shape.Of(desc, func(field protoreflect.FieldDescriptor) bool {
			return openapi.Required(string(field.FullName()))
		}))
	}
	return known.(*shape.Message)
}
