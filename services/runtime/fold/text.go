package fold

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const markerEnd = " FOLDED}"

// code is the handle by which the agent names a block: its place, so no two can collide.
func code(index int) string { return strconv.FormatInt(int64(index), 36) }

func marker(code string) string { return "{#" + code + markerEnd }

func chars(text string) int { return utf8.RuneCountInString(text) }

// boundary moves a byte offset back to the start of a character.
func boundary(text string, at int) int {
	at = min(max(at, 0), len(text))
	for i := at; i > at-utf8.UTFMax && i >= 0; i-- {
		if i == len(text) || utf8.RuneStart(text[i]) {
			return i
		}
	}
	return at
}

// quotable makes text fit for a digest: unchanged by a trip through JSON, and with no marker but the engine's.
func quotable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), markerEnd, " folded}")
}

// excerpt returns the start of text's first line, in at most about most bytes.
func excerpt(text string, most int) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if len(line) > most {
		line = line[:boundary(line, most)] + "…"
	}
	return quotable(strings.TrimSpace(line))
}

// mapStrings replaces string values in a JSON text. Keys, numbers and all else keep their bytes.
func mapStrings(text string, replace func(value string) string) string {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	copied := 0
	for {
		kind, count := decoder.StackIndex(decoder.StackDepth())
		if decoder.PeekKind() != '"' || kind == '{' && count%2 == 0 {
			if _, err := decoder.ReadToken(); err != nil {
				return string(out) + text[copied:]
			}
			continue
		}
		literal, err := decoder.ReadValue()
		if err != nil {
			return text
		}
		// Both calls mend invalid UTF-8 as they report it.
		value, _ := jsontext.AppendUnquote(nil, literal)
		if replaced := replace(string(value)); replaced != string(value) {
			end := int(decoder.InputOffset())
			out, _ = jsontext.AppendQuote(append(out, text[copied:end-len(literal)]...), replaced)
			copied = end
		}
	}
}

// plain returns a block's content without the escapes of JSON, where it is JSON.
func plain(text string) string {
	if !strings.Contains(text, `\`) || !strings.HasPrefix(text, "{") || !jsontext.Value(text).IsValid() {
		return text
	}
	var values []string
	mapStrings(text, func(value string) string {
		values = append(values, value)
		return value
	})
	return strings.Join(values, "\n")
}
