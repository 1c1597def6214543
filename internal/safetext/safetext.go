// Package safetext makes text from an agent safe to show. Whatever would steer a terminal, reorder what is shown or
// pass unseen is spelled out, and nothing is left out without saying so.
package safetext

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const (
	emojiSelector = '\uFE0F'
	blankBraille  = '\u2800'
	tabWidth      = 8
)

// hidden reports whether r would act, or show as nothing or as a plain space, in place of showing as itself.
func hidden(previous, r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	if r == emojiSelector && unicode.Is(unicode.So, previous) {
		return false
	}
	return !unicode.IsPrint(r) || r == blankBraille || unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

func spelled(r rune) string {
	switch r {
	case '\n':
		return "⟨LF⟩"
	case '\r':
		return "⟨CR⟩"
	case '\t':
		return "⟨TAB⟩"
	case 0x1b:
		return "⟨ESC⟩"
	}
	return fmt.Sprintf("⟨%U⟩", r)
}

func escaped(r rune) string {
	if high, low := utf16.EncodeRune(r); high != unicode.ReplacementChar {
		return fmt.Sprintf(`\u%04x\u%04x`, high, low)
	}
	return fmt.Sprintf(`\u%04x`, r)
}

func reveal(text, keep string, spell func(rune) string) string {
	var out strings.Builder
	copied := 0
	for previous, i := rune(0), 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		var shown string
		switch {
		case ' ' <= r && r <= '~':
		case r == utf8.RuneError && size == 1:
			shown = fmt.Sprintf("⟨0x%02X⟩", text[i])
		case hidden(previous, r) && !strings.ContainsRune(keep, r):
			shown = spell(r)
		}
		if shown != "" {
			out.WriteString(text[copied:i])
			out.WriteString(shown)
			copied = i + size
		}
		previous, i = r, i+size
	}
	if copied == 0 {
		return text
	}
	return out.String() + text[copied:]
}

// Line returns text as one line.
func Line(text string) string { return reveal(text, "", spelled) }

// Lines returns the lines of text, with their tabs. Show them behind a margin, or they can pass for the program's own.
func Lines(text string) []string {
	return strings.Split(reveal(strings.TrimSuffix(text, "\n"), "\n\t", spelled), "\n")
}

// JSON returns JSON text that has the same value, with escapes in place of the characters that Line spells out.
func JSON(text string) string { return reveal(text, "\n\r\t", escaped) }

// Cut is Line, cut after most characters and saying how many are left out.
func Cut(text string, most int) string {
	const worthSaying = 24
	total := utf8.RuneCountInString(text)
	if total <= most+worthSaying {
		return Line(text)
	}
	end := 0
	for range most {
		_, size := utf8.DecodeRuneInString(text[end:])
		end += size
	}
	return fmt.Sprintf("%s… (%d more characters)", Line(text[:end]), total-most)
}

// cells errs on the wide side, since a row that overflows would start at the terminal's edge.
func cells(r rune) int {
	if r == '\t' {
		return tabWidth
	}
	if r < utf8.RuneSelf {
		return 1
	}
	if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth || r > 0xFFFF {
		return 2
	}
	return 1
}

// Wrap splits a safe line into rows of at most columns cells, so that the terminal's own wrapping cannot put a
// chosen word at its edge. The rows join to give the line: where it breaks at a space, the next row starts with it.
func Wrap(line string, columns int) []string {
	if len(line) <= columns/tabWidth {
		return []string{line}
	}
	var rows []string
	for {
		end, space, used := len(line), 0, 0
		for i, r := range line {
			if r == ' ' && i > 0 && line[i-1] != ' ' {
				space = i
			}
			if used += cells(r); used > columns && i > 0 {
				end = i
				break
			}
		}
		if end == len(line) {
			return append(rows, line)
		}
		if space > end/2 || space > 0 && line[end-1] == ' ' {
			end = space
		}
		rows, line = append(rows, line[:end]), line[end:]
	}
}
