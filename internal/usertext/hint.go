package usertext

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Line returns the number of the line that holds a byte.
func Line(text string, offset int64) int {
	return 1 + strings.Count(text[:min(max(offset, 0), int64(len(text)))], "\n")
}

// YAMLHint returns words to add to a syntax error, about the first line with a slip that parsers describe badly.
func YAMLHint(text string) string {
	number := 0
	for line := range strings.Lines(text) {
		number++
		var slip string
		switch content := strings.TrimLeft(line, " "); {
		case !utf8.ValidString(line) || strings.Contains(line, "\x00"):
			slip = "is not UTF-8; save the file as UTF-8"
		case strings.HasPrefix(line, "```"):
			slip = "is Markdown; remove the ``` lines"
		case strings.HasPrefix(content, "\u00a0"), strings.Contains(line, ":\u00a0"):
			slip = "has no-break spaces, as text copied from a web page can; use plain ones"
		case strings.HasPrefix(strings.TrimSpace(line), "//"), strings.Contains(line, " // "):
			slip = "has //, and a comment starts with #"
		case strings.HasPrefix(content, "\t") && !strings.HasPrefix(strings.TrimSpace(text), "{"):
			slip = "has a tab, and YAML is indented with spaces, not tabs"
		default:
			continue
		}
		return fmt.Sprintf(" (line %d %s)", number, slip)
	}
	return ""
}
