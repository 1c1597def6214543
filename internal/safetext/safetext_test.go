package safetext_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/reins-dev/reins/internal/safetext"
)

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		`ls -l "a b" \n`:    `ls -l "a b" \n`,
		"日本語 café ⚠\uFE0F":  "日本語 café ⚠\uFE0F",
		"rm x\r\x1b[2Kls":   "rm x⟨CR⟩⟨ESC⟩[2Kls",
		"a\nb\tc\x00\x7f":   "a⟨LF⟩b⟨TAB⟩c⟨U+0000⟩⟨U+007F⟩",
		"\u009b2J":          "⟨U+009B⟩2J",
		"\x9b\xff":          "⟨0x9B⟩⟨0xFF⟩",
		"a\u202eb\u2066":    "a⟨U+202E⟩b⟨U+2066⟩",
		"a\u200b\u2028":     "a⟨U+200B⟩⟨U+2028⟩",
		"a\u00a0# b":        "a⟨U+00A0⟩# b",
		"\u3164\u2800":      "⟨U+3164⟩⟨U+2800⟩",
		"a\uFE0F\U000E0041": "a⟨U+FE0F⟩⟨U+E0041⟩",
	} {
		assert.Equal(t, want, safetext.Line(text))
	}
}

func TestLinesKeepOnlyBreaksAndTabs(t *testing.T) {
	assert.Equal(t, []string{"\ta⟨CR⟩", "", "b⟨U+000B⟩"}, safetext.Lines("\ta\r\n\nb\v\n"))
}

func TestCutSaysHowMuchIsMissing(t *testing.T) {
	assert.Equal(t, "ééé… (97 more characters)", safetext.Cut(strings.Repeat("é", 100), 3))
	assert.Equal(t, "a little over", safetext.Cut("a little over", 3))
}

func TestWrapShowsWhetherItBrokeAtASpace(t *testing.T) {
	assert.Equal(t, []string{"rm -rf /tmp", " /"}, safetext.Wrap("rm -rf /tmp /", 12))
	assert.Equal(t, []string{"rm /tmp/long", "/"}, safetext.Wrap("rm /tmp/long/", 12))
	assert.Equal(t, []string{"日本", "語"}, safetext.Wrap("日本語", 5))
}

func acts(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

func TestAnyBytesBecomeOneInertLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		line := safetext.Line(rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		require.True(t, utf8.ValidString(line))
		require.False(t, strings.ContainsFunc(line, acts))
		require.Equal(t, line, safetext.Line(line))

		columns := rapid.IntRange(2, 40).Draw(t, "columns")
		rows := safetext.Wrap(line, columns)
		require.Equal(t, line, strings.Join(rows, ""))
		for _, row := range rows {
			require.LessOrEqual(t, utf8.RuneCountInString(row), columns)
		}
	})
}

func TestJSONKeepsItsValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text") + "\u202e\U000E0041\x7f"
		encoded, err := json.Marshal(text)
		require.NoError(t, err)
		safe := safetext.JSON(string(encoded))
		require.False(t, strings.ContainsFunc(safe, acts))
		var decoded string
		require.NoError(t, json.Unmarshal([]byte(safe), &decoded))
		require.Equal(t, text, decoded)
	})
}
