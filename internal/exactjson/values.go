package exactjson

import (
	"bytes"
	"encoding/json"
)

// Decode reads the first JSON value of text as encoding/json does, but keeps untyped numbers as json.Number.
func Decode(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// EncodeDecoded writes back a value that may hold a json.Number, which only encoding/json knows to be a number.
func EncodeDecoded(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // It came from JSON.
	return bytes.TrimSpace(text.Bytes())
}
