package exactjson

import (
	stdjson "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
)

// Number is a number as it was written.
type Number = stdjson.Number

var keepNumbers = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported
	}
	text, err := decoder.ReadValue()
	*into = Number(text)
	return err
}))

// Decode is json.Unmarshal, except that an untyped number becomes a Number.
func Decode(text []byte, into any) error {
	return json.Unmarshal(text, into, keepNumbers)
}

// EncodeDecoded writes back a value that came from JSON. Its bytes go into prompt prefixes, so it keeps to
// encoding/json's form: a nil is null, and U+2028 and U+2029 are escaped.
func EncodeDecoded(value any) []byte {
	text, _ := json.Marshal(value, stdjson.DefaultOptionsV1(), jsontext.EscapeForHTML(false))
	return text
}
