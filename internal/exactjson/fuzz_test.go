package exactjson_test

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// survey reads one valid value with the standard library, and returns its depth and whether it has a key twice.
func survey(decoder *json.Decoder) (depth int, twice bool) {
	token, _ := decoder.Token()
	if _, nests := token.(json.Delim); !nests {
		return 0, false
	}
	for seen := map[json.Token]bool{}; decoder.More(); {
		if token == json.Delim('{') {
			key, _ := decoder.Token()
			twice, seen[key] = twice || seen[key], true
		}
		below, again := survey(decoder)
		depth, twice = max(depth, below), twice || again
	}
	_, _ = decoder.Token()
	return depth + 1, twice
}

func FuzzCompactAgreesWithTheStandardLibrary(f *testing.F) {
	for _, seed := range []string{
		`{"b": 1.10, "a": [9007199254740993, 1e400, -0, "\u0041 <\ud83d\ude00"]}`, `{"a":1,"\u0061":2}`, `"\ud800"`, "1 2", "\"\xff\"",
		strings.Repeat("[", limits.JSONDepth) + strings.Repeat("]", limits.JSONDepth),
		strings.Repeat("[", limits.JSONDepth+1) + strings.Repeat("]", limits.JSONDepth+1),
	} {
		f.Add(seed)
	}
	surrogate := regexp.MustCompile(`(?i)\\ud[89a-f]`)
	f.Fuzz(func(t *testing.T, text string) {
		var want bytes.Buffer
		sound := json.Compact(&want, []byte(text)) == nil && utf8.ValidString(text)
		if sound {
			decoder := json.NewDecoder(strings.NewReader(text))
			decoder.UseNumber()
			depth, twice := survey(decoder)
			sound = depth <= limits.JSONDepth && !twice
		}
		got, err := exactjson.Compact("input", text, len(text))
		if err != nil {
			require.True(t, fault.Is(err, fault.Invalid), "%v", err)
			// The standard library lets half a surrogate pair pass.
			require.True(t, !sound || surrogate.MatchString(text), "%v", err)
			return
		}
		require.True(t, sound)
		require.Equal(t, want.String(), got)
	})
}

// Harnesses wrap what they have read with the standard library.
func FuzzEncodeWrapsAnyJSON(f *testing.F) {
	for _, seed := range []string{`{"b": 1.10, "a": "\u0041"}`, `{"a":1,"a":2}`, `"\ud800"`, "\"\xff\""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var raw json.RawMessage
		if json.Unmarshal([]byte(text), &raw) != nil || strings.Count(text, "[")+strings.Count(text, "{") > 1000 {
			return
		}
		var want, got any
		read := func(text []byte, into *any) {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			require.NoError(t, decoder.Decode(into))
		}
		read(raw, &want)
		read(exactjson.Encode([]any{raw}), &got)
		require.Equal(t, []any{want}, got)
	})
}
