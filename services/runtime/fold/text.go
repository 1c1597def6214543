package fold

import (
	"encoding/json"
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"unicode/utf8"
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

// literal is a string value in a JSON text, and where it stands with its quotes.
type literal struct {
	value      string
	start, end int
}

func literals(text string) []literal {
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var found []literal
	for {
		kind, count := decoder.StackIndex(decoder.StackDepth())
		if decoder.PeekKind() != '"' || kind == '{' && count%2 == 0 {
			if _, err := decoder.ReadToken(); err != nil {
				return found
			}
			continue
		}
		raw, err := decoder.ReadValue()
		if err != nil {
			return found
		}
		value, _ := jsontext.AppendUnquote(nil, raw) // It mends invalid UTF-8 as it reports it.
		end := int(decoder.InputOffset())
		found = append(found, literal{string(value), end - len(raw), end})
	}
}

// splice replaces the string values of a JSON text. Keys, numbers and all else keep their bytes.
func splice(text string, replace func(literal) string) string {
	var out strings.Builder
	copied := 0
	for _, l := range literals(text) {
		out.WriteString(text[copied:l.start])
		out.WriteString(replace(l))
		copied = l.end
	}
	return out.String() + text[copied:]
}

// shorten returns arguments of the same shape, with each long string replaced.
func shorten(arguments string, replace func(value string) string) string {
	return strings.ToValidUTF8(splice(arguments, func(l literal) string {
		if len(l.value) <= longArgument {
			return arguments[l.start:l.end]
		}
		quoted, _ := jsontext.AppendQuote(nil, replace(l.value))
		return string(quoted)
	}), "\uFFFD")
}

// plain undoes the escapes in one line of JSON, so that the text inside it has lines and words. Other text is unchanged.
func plain(text string) string {
	if !strings.Contains(text, `\`) || strings.Contains(strings.TrimSpace(text), "\n") || !json.Valid([]byte(text)) {
		return text
	}
	return splice(text, func(l literal) string { return `"` + l.value + `"` })
}
