package yamlfile_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/yamlfile"
)

type settings struct {
	Names []string `yaml:"names"`
}

func TestOrdinaryFormsGiveOneResult(t *testing.T) {
	for _, text := range []string{"names:\r\n  - é\r\n", "---\n# A note\nnames: [é] # another\n---\n", "{\n\t\"names\": [\"é\"]\n}"} {
		var got settings
		require.NoError(t, yamlfile.Decode([]byte(text), &got), text)
		assert.Equal(t, []string{"é"}, got.Names)
	}
}

func TestASlipIsNamedWithItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"names:\n\t- a\n":                   "line 2 has a tab",
		"names:\n  - caf\xe9\n":             "line 2 is not UTF-8",
		"n\x00a\x00":                        "line 1 is not UTF-8",
		"```yaml\nnames: []\n```\n":         "line 1 is Markdown",
		"\nnames:\u00a0[a]\n":               "line 2 has no-break spaces",
		"names: []\n// A note\n":            "line 2 has //",
		"names: []\nNames: []\n":            "line 2: field Names not found",
		"names: []\n---\n---\nnames: [a]\n": "one YAML document",
	} {
		assert.ErrorContains(t, yamlfile.Decode([]byte(text), new(settings)), want)
	}
}
