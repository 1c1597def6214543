// Package yamlfile reads the operator's files of settings.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/reins-dev/reins/internal/usertext"
)

// Decode fills a struct from one YAML document, which may be empty. It refuses a key that the struct lacks.
func Decode(text []byte, into any) error {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	err := decoder.Decode(into)
	// An empty document is only a --- at the end.
	for err == nil {
		var second any
		if err = decoder.Decode(&second); second != nil {
			return errors.New("it must hold one YAML document")
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return fmt.Errorf("%w%s", err, usertext.YAMLHint(string(text)))
}
