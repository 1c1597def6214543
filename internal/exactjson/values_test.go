package exactjson_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/exactjson"
)

func TestWhatTwoReadersCouldReadDifferentlyIsRefused(t *testing.T) {
	schema, err := exactjson.OwnSchema(`{}`)
	require.NoError(t, err)
	for _, text := range []string{`{"a":1,"a":2}`, `[{"a":1,"\u0061":2}]`, `"\ud83d"`, "\"\xff\"", `{} {}`} {
		require.Error(t, exactjson.Decode([]byte(text), new(any)), text)
		require.Error(t, schema.Validate("input", text), text)
	}
}

func TestADecodedValueKeepsItsNumbersAndItsForm(t *testing.T) {
	const text = `{"a":[9007199254740993,1.10,1e999,null,[],{}],"b":"<\u2028é"}`
	var value any
	require.NoError(t, exactjson.Decode([]byte(text), &value))
	require.Equal(t, text, string(exactjson.EncodeDecoded(value)))
}
