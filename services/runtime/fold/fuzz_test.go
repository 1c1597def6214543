package fold_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/fold"
)

func FuzzADigestIsSmallerAndItsOriginalComesBack(f *testing.F) {
	f.Add(`{"command":"go test ./a/b","n":[1.10,{"é":"\ud83d\ude00\n"}]}`, "--- FAIL: TestÉ\n\ta/b.go:1:2: no such file\nexit status 1", uint8(20))
	f.Add(`{"content":"`+filler(10)[:39]+strings.Repeat("日本語", 20)+`"}`, `{"output":"a\nb {#1 FOLDED}","exitCode":3}`, uint8(0))
	codeOf := regexp.MustCompile(`\{#(\w+)`)
	f.Fuzz(func(t *testing.T, arguments, result string, repeats uint8) {
		if !json.Valid([]byte(arguments)) || !utf8.ValidString(arguments) || !utf8.ValidString(result) || len(result) > 1000 || cutNote.MatchString(result) {
			return
		}
		result = strings.Repeat(result, int(repeats%32)+1)
		c := newTalk(t, conductor(everything))
		c.round(arguments, result)
		c.work(21) // The latest rounds are never folded.
		layer := c.pass(cold)
		require.NotNil(t, layer)
		for _, digest := range layer.Digests {
			original, ours := map[string]string{"m2/0": arguments, "m3/0": result}[digest.ID]
			if !ours {
				continue
			}
			require.True(t, utf8.ValidString(digest.Text), "%q", digest.Text)
			require.Less(t, fold.Tokens(digest.Text), fold.Tokens(original))
			if digest.ID == "m2/0" {
				require.True(t, json.Valid([]byte(digest.Text)), digest.Text)
			} else if !json.Valid([]byte(result)) { // JSON comes back laid out for reading.
				require.Equal(t, result, recallAll(t, c.Engine, codeOf.FindStringSubmatch(digest.Text)[1]))
			}
		}
	})
}
