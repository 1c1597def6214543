package fold

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Sizes in bytes.
const (
	longArgument = 120 // A shorter one, such as a path or a command, stays whole.
	headRoom     = 60
	troubleLine  = 200
	troubleRoom  = 400

	// A digest's names may take leastNames and a quarter of the original, up to mostNames.
	leastNames = 1000
	mostNames  = 8000
)

var (
	// troublePattern matches how tools report a failure, and not source code that merely handles one.
	troublePattern = regexp.MustCompile(`(^|":")((?i:error|fatal|panic|fail(ed|ure)?|traceback)[:\[\s(]|--- FAIL|E {2,}|npm ERR!|([\w.]+\.)?([A-Z]\w*)?(Error|Exception): )|` +
		`[:)\]-] (?i:(fatal )?error)( \w+)?:|\b(FAILED|ENOENT|EACCES)\b|\b[1-9]\d* (failed|errors?)\b|` +
		`(?i:permission denied|no such file|command not found|segmentation fault)|^\S+:\d+:\d+: `)
	exitPattern = regexp.MustCompile(`(?i)\bexit(?:ed)?(?: with)?[ _]?(?:code|status)"?[:= ]+(-?\d+)`)
)

// digestUpTo gives a digest to each block before end that has none.
func (e *Engine) digestUpTo(end int, withNames bool) {
	for ; e.digested < end; e.digested++ {
		b := &e.blocks[e.digested]
		if b.compacted {
			continue
		}
		if !b.frozen && b.Kind != UserText {
			// A digest has to be worth the detail that it loses.
			if b.offer(e.digester.digest(b, e.digested, withNames)); b.folded > b.tokens*4/5 {
				b.digest, b.folded = "", b.tokens
			}
		}
		if withNames && b.Kind != Thinking {
			if b.frozen || b.digest != "" {
				e.digester.note(plain(b.digest))
				if _, told, _ := strings.Cut(b.digest, markerEnd+" "); b.Kind == ToolResult && !b.Failed {
					told, _, _ = strings.Cut(told, "\n")
					e.digester.shown[told] = true
				}
			} else {
				e.digester.note(plain(b.Text))
			}
		}
	}
}

func (d *digester) digest(b *entry, index int, withNames bool) string {
	tag := marker(code(index))
	listing := func(head, text string) string {
		if withNames {
			if names := d.fresh(text, head, min(leastNames+len(text)/4, mostNames)); names != "" {
				return head + "\nnames: " + names
			}
		}
		return head
	}
	switch b.Kind {
	case Thinking:
		return thinkingDigest(b, index)
	case ToolCall:
		// The start of a long value tells what the call was for, unless a short one beside it, such as a path, does.
		told := slices.ContainsFunc(literals(b.Text), func(l literal) bool { return l.value != "" && len(l.value) <= longArgument })
		return shorten(b.Text, func(value string) string {
			if told {
				return listing(tag, value)
			}
			told = true
			return listing(tag+" "+excerpt(value, headRoom), value)
		})
	case ToolResult:
		text := plain(b.Text)
		told := outcome(b, text, withNames)
		if !b.Failed && strings.HasSuffix(told, "…") && d.shown[told] {
			told = "done" // The start of a tool's stock phrase says nothing the second time.
		}
		return listing(tag+" "+told, text)
	}
	return listing(tag+" "+excerpt(b.Text, headRoom), b.Text)
}

// thinkingDigest is empty, since thinking cannot be edited, unless that would leave its message empty.
func thinkingDigest(b *entry, index int) string {
	if b.alone {
		return marker(code(index))
	}
	return ""
}

// outcome tells how a call went: its status and size, one line, and the lines that report trouble. The one line is
// the first, or with byEnd the last of a success, which is where a command gives its verdict.
func outcome(b *entry, text string, byEnd bool) string {
	var out strings.Builder
	if b.Failed {
		out.WriteString("failed, ")
	}
	// Tools put their status at either end, and text in the middle is not theirs.
	const edge = 200
	for _, end := range []string{b.Text[max(0, len(b.Text)-edge):], b.Text[:min(edge, len(b.Text))]} {
		if !strings.Contains(strings.ToLower(end), "exit") {
			continue
		}
		if found := exitPattern.FindAllStringSubmatch(end, -1); found != nil {
			fmt.Fprintf(&out, "exit %s, ", found[len(found)-1][1])
			break
		}
	}
	trouble := troubleLines(text)
	if lines := strings.Count(strings.TrimSpace(text), "\n") + 1; lines > 1 {
		fmt.Fprintf(&out, "%d lines: ", lines)
	}
	quote, room := strings.TrimSpace(text), headRoom
	if b.Failed {
		room = troubleLine
	} else if byEnd {
		quote = quote[strings.LastIndexByte(quote, '\n')+1:]
	}
	if !slices.Contains(trouble, excerpt(quote, troubleLine)) {
		out.WriteString(excerpt(quote, room))
	}
	for _, line := range trouble {
		out.WriteString("\n" + line)
	}
	return out.String()
}

// troubleLines returns the first distinct lines that report trouble, and the last, which tends to be the verdict.
func troubleLines(text string) []string {
	var lines []string
	var last string
	room := troubleRoom
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); !isTrouble(line[:min(len(line), 2*troubleLine)]) {
			continue
		}
		if line = excerpt(line, troubleLine); slices.Contains(lines, line) {
			continue
		}
		if last = line; len(lines) < 5 && len(line) <= room {
			lines, room, last = append(lines, line), room-len(line), ""
		}
	}
	if last != "" {
		return append(lines, last)
	}
	return lines
}

// isTrouble spares most lines the pattern, which is slow: each of its matches holds one of these.
func isTrouble(line string) bool {
	lower := strings.ToLower(line)
	for _, hint := range []string{": ", "err", "fa", "panic", "traceback", "e  ", "enoent", "eacces", "denied", "such file", "not found"} {
		if strings.Contains(lower, hint) {
			return troublePattern.MatchString(line)
		}
	}
	return false
}

// clipDigest keeps both ends of a block that is too large to send, in about room bytes.
func clipDigest(b *entry, index, room int) string {
	clip := func(text string, room int) string {
		if len(text) <= room {
			return text
		}
		head, tail := boundary(text, room/2), boundary(text, len(text)-room/2)
		return fmt.Sprintf("%s\n%s %d bytes did not fit; %s has them.\n%s",
			quotable(text[:head]), marker(code(index)), tail-head, RecallTool, quotable(text[tail:]))
	}
	if b.Kind != ToolCall {
		return clip(b.Text, room)
	}
	long := slices.DeleteFunc(literals(b.Text), func(l literal) bool { return len(l.value) <= longArgument })
	each := max(longArgument, room/max(len(long), 1))
	return shorten(b.Text, func(value string) string { return clip(value, each) })
}
