package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSyntaxErrorsNameWhatPastingLeftBehind(t *testing.T) {
	for text, cause := range map[string]string{
		"```yaml\nname: a\n```\n":                "remove the ``` lines",
		"name:\u00a0a\nharness: {kind: codex}\n": "no-break spaces",
		"// The plan\n{\n  \"name\": \"a\"\n}\n": "a comment starts with #",
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, cause)
	}
}
