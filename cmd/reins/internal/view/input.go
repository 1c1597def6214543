package view

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/reins-dev/reins/internal/safetext"
)

// ExecTool is what "reins gate" asks for. Its input is {argv, cwd}.
const ExecTool = "exec"

// headline returns the member that an approver reads first, as text, and the other members, if the tool has such a one.
func headline(tool, input string) (text string, rest []member, ok bool) {
	if tool != "shell" && tool != ExecTool {
		return "", nil, false
	}
	rest = members(input)
	for i, m := range rest {
		switch {
		case tool == "shell" && m.name == "command":
			text, ok = asString(m.value)
		case tool == ExecTool && m.name == "argv":
			var argv []string
			argv, ok = asStrings(m.value)
			text = Shell(argv...)
		}
		if ok {
			return text, slices.Delete(rest, i, i+1), true
		}
	}
	return "", nil, false
}

// Call sums a tool call up in about so many characters.
func Call(tool, input string, most int) string {
	text, _, ok := headline(tool, input)
	if changes, _ := patch(tool, input); changes != nil {
		var titles []string
		for _, c := range changes {
			titles = append(titles, c.title())
		}
		text = strings.Join(titles, ", ")
	} else if !ok {
		text = input
	}
	return safetext.Cut(tool+": "+text, most)
}

// Input writes all of a tool's input: its command or diff, and then every other field under the label.
func (p *Printer) Input(label, tool, input string) {
	defer p.together()()
	text, rest, ok := headline(tool, input)
	changes, others := patch(tool, input)
	switch {
	case changes != nil:
		for _, c := range changes {
			p.change(c)
		}
		rest = others
	case ok:
		p.Quote(Bold, text)
	default:
		if rest = members(input); len(rest) == 0 {
			p.value(label, jsontext.Value(input))
		}
	}
	for _, m := range rest {
		name := m.name
		if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
			name = strconv.Quote(name)
		}
		p.value(label+"."+name, m.value)
	}
}

// value keeps the quotes of a one-line string, which tell "1" from 1.
func (p *Printer) value(label string, value jsontext.Value) {
	const fitsOneLine = 60
	text, isString := asString(value)
	switch {
	case isString && strings.Contains(text, "\n"):
		p.Field(label+" (text)", text)
	case len(value) > fitsOneLine:
		p.Field(label, Indent(string(value)))
	default:
		p.Field(label, string(value))
	}
}

// Output writes the start and the end of what a tool returned, and says how much is left out.
func (p *Printer) Output(result string) {
	const firstLines, lastLines, mostCharacters = 4, 6, 300
	text, isString := asString(jsontext.Value(result))
	if !isString {
		text = flatten(result)
	}
	if strings.TrimSpace(text) == "" {
		return
	}
	lines := strings.Split(strings.TrimRight(text, "\n"), "\n")
	left := len(lines) - firstLines - lastLines
	for i, line := range lines {
		if left < 2 || i < firstLines || i >= firstLines+left {
			p.Quote(Dim, safetext.Cut(strings.ReplaceAll(line, "\t", "    "), mostCharacters))
		} else if i == firstLines {
			p.Line(Dim, "  … (%d more lines)", left)
		}
	}
}

func flatten(result string) string {
	all := members(result)
	if all == nil {
		return result
	}
	var lines []string
	for _, m := range all {
		text, isString := asString(m.value)
		switch {
		case isString && text == "":
		case m.name == "exitCode" && (string(m.value) == "0" || slices.Contains(lines, "exit status "+string(m.value))):
		case m.name == "result" && slices.ContainsFunc(all, func(other member) bool { return other.name == "editedInput" }):
			lines = append(lines, flatten(string(m.value)))
		case isString && slices.Contains([]string{"output", "stdout", "stderr", "content", "error"}, m.name):
			lines = append(lines, strings.TrimRight(text, "\n"))
		default:
			lines = append(lines, m.name+": "+string(m.value))
		}
	}
	return strings.Join(lines, "\n")
}
