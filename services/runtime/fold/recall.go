package fold

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	indexCode = "index"

	// Sizes in bytes.
	recallCap  = 8000
	searchCap  = 4000
	mostSearch = 200
	matchRoom  = 100 // On each side of a match in a long line.
)

// Recall serves RecallTool. It changes nothing, so the cached prefix stays valid. An answer that is over the cap ends
// with a line that gives the offset of the rest. An error is meant for the model.
func (e *Engine) Recall(arguments string) (string, error) {
	var input struct {
		Code   string `json:"code"`
		Lines  string `json:"lines"`
		Search string `json:"search"`
		Offset int    `json:"offset"`
	}
	if err := decode(arguments, &input); err != nil {
		return "", err
	}
	var pattern *regexp.Regexp
	switch {
	case len(input.Search) > mostSearch:
		return "", fmt.Errorf("search: give at most %d bytes", mostSearch)
	case input.Search != "" && input.Lines != "":
		return "", errors.New("give lines or search, not both")
	case input.Search != "":
		pattern = regexp.MustCompile("(?i)" + regexp.QuoteMeta(input.Search))
	case input.Code == "":
		return "", errors.New("give code, search or both")
	}
	if pattern != nil && (input.Code == "" || bareCode(input.Code) == indexCode) {
		return e.search(pattern, input.Offset, func(i int) bool { return e.blocks[i].hidden() })
	}
	var text string
	if bareCode(input.Code) == indexCode {
		text = e.index()
	} else {
		index, err := e.lookUp(input.Code)
		if err != nil {
			return "", err
		}
		if pattern != nil {
			return e.search(pattern, input.Offset, func(i int) bool { return i == index })
		}
		if text = e.blocks[index].Text; input.Lines != "" {
			text = plain(text)
		}
	}
	if input.Lines != "" {
		var err error
		if text, err = lineRange(text, input.Lines); err != nil {
			return "", err
		}
	}
	return page(text, input.Offset, recallCap)
}

func page(text string, offset, most int) (string, error) {
	if offset < 0 || offset > len(text) {
		return "", fmt.Errorf("offset: give 0 to %d", len(text))
	}
	if len(text)-offset <= most {
		return text[offset:], nil
	}
	end := boundary(text, offset+most)
	return fmt.Sprintf("%s\n[Cut. For more, repeat with offset %d.]", text[offset:end], end), nil
}

func lineRange(text, span string) (string, error) {
	from, to, isRange := strings.Cut(span, "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.Atoi(strings.TrimSpace(from))
	last, errLast := strconv.Atoi(strings.TrimSpace(to))
	if errFirst != nil || errLast != nil || first < 1 || last < first {
		return "", errors.New("lines: give a line or a range, from 1, such as 40-80")
	}
	var out strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		if number++; number >= first && number <= last {
			out.WriteString(line)
		}
	}
	if number < first {
		return "", fmt.Errorf("lines: there are only %d", number)
	}
	return out.String(), nil
}

// search lists the matching lines of the chosen blocks, newest block first.
func (e *Engine) search(pattern *regexp.Regexp, offset int, chosen func(int) bool) (string, error) {
	var out strings.Builder
	full := func() bool { return out.Len()-searchCap > max(offset, 0) }
	for i := len(e.blocks) - 1; i >= 0 && !full(); i-- {
		if !chosen(i) {
			continue
		}
		text := plain(e.blocks[i].Text)
		number, counted := 1, 0
		for from := 0; from < len(text) && !full(); {
			match := pattern.FindStringIndex(text[from:])
			if match == nil {
				break
			}
			if from == 0 {
				out.WriteString(e.indexLine(i, false) + "\n")
			}
			start, end := from+match[0], from+match[1]
			number, counted = number+strings.Count(text[counted:start], "\n"), start
			before := text[boundary(text, start-matchRoom):start]
			after, _, _ := strings.Cut(text[end:max(end, boundary(text, end+matchRoom))], "\n")
			fmt.Fprintf(&out, "%d: %s%s%s\n", number, before[strings.LastIndexByte(before, '\n')+1:], text[start:end], after)
			from = end + len(after)
		}
	}
	if out.Len() == 0 {
		return "Nothing folded matches.", nil
	}
	return page(out.String(), offset, searchCap)
}

func (e *Engine) index() string {
	var out strings.Builder
	for i := range e.blocks {
		if e.blocks[i].hidden() {
			out.WriteString(e.indexLine(i, true) + "\n")
		}
	}
	if out.Len() == 0 {
		return "Nothing is folded."
	}
	return out.String()
}

func (e *Engine) indexLine(i int, quote bool) string {
	b := &e.blocks[i]
	line := strings.TrimSpace("#" + code(i) + " " + string(b.Kind) + " " + excerpt(b.Tool, headRoom))
	if b.Failed {
		line += " (failed)"
	}
	if quote {
		line += ": " + excerpt(b.Text, longArgument)
	}
	return line
}
