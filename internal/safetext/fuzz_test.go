package safetext_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/safetext"
)

func FuzzShownTextCannotActAndLosesNothing(f *testing.F) {
	for _, seed := range []string{"rm -rf \u202e.\x1b[2J\r\n\tok", "❤\ufe0f\ufe0f a\u200b\U000e0041", "\x9b\xff 日本語  words and more words"} {
		f.Add(seed, uint8(7))
	}
	spelling := regexp.MustCompile(`⟨[^⟩]+⟩`)
	named := map[string]string{"LF": "\n", "CR": "\r", "TAB": "\t", "ESC": "\x1b"}
	restore := func(shown string) string {
		return spelling.ReplaceAllStringFunc(shown, func(name string) string {
			name = strings.Trim(name, "⟨⟩")
			if number, err := strconv.ParseUint(name, 0, 8); err == nil {
				return string([]byte{byte(number)})
			}
			var r rune
			if _, err := fmt.Sscanf(name, "%U", &r); err == nil {
				return string(r)
			}
			return named[name]
		})
	}
	acts := func(r rune) bool {
		return r != ' ' && unicode.In(r, unicode.Cc, unicode.Cf, unicode.Co, unicode.Z, unicode.Bidi_Control)
	}
	f.Fuzz(func(t *testing.T, text string, columns uint8) {
		line, lines := safetext.Line(text), strings.Join(safetext.Lines(text), "\n")
		for _, shown := range []string{line, strings.NewReplacer("\n", "", "\t", "").Replace(lines), safetext.Cut(text, int(columns))} {
			require.True(t, utf8.ValidString(shown) && !strings.ContainsFunc(shown, acts), "%q", shown)
		}
		if !strings.Contains(text, "⟨") {
			require.Equal(t, text, restore(line))
			require.Equal(t, strings.TrimSuffix(text, "\n"), restore(lines))
		}

		rows := safetext.Wrap(line, int(columns))
		require.Equal(t, line, strings.Join(rows, ""))
		for _, row := range rows {
			require.LessOrEqual(t, utf8.RuneCountInString(row), max(int(columns), 1))
		}

		quoted, err := json.Marshal(text)
		require.NoError(t, err)
		var want, got string
		require.NoError(t, json.Unmarshal(quoted, &want))
		shown := safetext.JSON(string(quoted))
		require.False(t, strings.ContainsFunc(shown, acts))
		require.NoError(t, json.Unmarshal([]byte(shown), &got))
		require.Equal(t, want, got)
	})
}
