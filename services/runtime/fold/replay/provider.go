package replay

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/reins-dev/reins/services/runtime/fold"
)

// provider stands where the model would: it sees only the requests, and knows nothing of how digests are made.
type provider struct {
	system  int
	calls   int
	last    []received
	visible map[string]int  // How many blocks of the last request show each term.
	earlier map[string]bool // Every term of the conversation so far, folded or not.

	terms, runs map[string][]string // The terms of texts and runs that were seen before.
}

type received struct {
	fold.Block
	total int // Tokens up to and including this block.
}

func newProvider(system string) *provider {
	p := &provider{visible: map[string]int{}, earlier: map[string]bool{}, terms: map[string][]string{}, runs: map[string][]string{}}
	if system != "" {
		p.system = fold.Tokens(system)
		p.remember([]fold.Block{{Text: system}})
		p.show(system, 1)
	}
	return p
}

// receive returns the size of a request, and how much of it is a prefix of the last one.
func (p *provider) receive(request []fold.Message, cold bool) (size, cached int) {
	size, cached = p.system, p.system
	n := 0
	forget := func() {
		for _, stale := range p.last[n:] {
			p.show(stale.Text, -1)
		}
		p.last = p.last[:n]
	}
	for _, message := range request {
		for _, block := range message.Blocks {
			if n < len(p.last) && p.last[n].Block == block {
				size, cached = p.last[n].total, p.last[n].total
			} else {
				forget()
				size += block.Tokens()
				p.last = append(p.last, received{block, size})
				p.show(block.Text, 1)
			}
			n++
		}
	}
	forget()
	if p.calls++; cold || p.calls == 1 {
		return size, 0
	}
	return size, cached
}

func (p *provider) show(text string, by int) {
	for _, term := range p.termsOf(text) {
		p.visible[term] += by
	}
}

func (p *provider) remember(blocks []fold.Block) {
	for _, block := range blocks {
		for _, term := range p.termsOf(block.Text) {
			p.earlier[term] = true
		}
	}
}

// reuse counts the terms that each call of a reply takes from earlier, and those of them that were out of sight.
func (p *provider) reuse(reply []fold.Block) (reused, missed int) {
	for _, block := range reply {
		if block.Kind != fold.ToolCall {
			continue
		}
		for _, term := range p.termsOf(block.Text) {
			if p.earlier[term] {
				if reused++; p.visible[term] == 0 {
					missed++
				}
			}
		}
	}
	return reused, missed
}

var (
	pathPattern       = regexp.MustCompile(`[\w.@-]*(?:/[\w.@-]*\w)+`)
	filePattern       = regexp.MustCompile(`[\w-]+\.[a-z]{1,4}\b`)
	wordPattern       = regexp.MustCompile(`\w{4,}`)
	identifierPattern = regexp.MustCompile(`_|[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z]`)
)

// termsOf returns the distinct paths, file names and identifiers of a text. An identifier is a word of four or more
// characters with an underscore, a capital after a small letter, or both letters and digits.
func (p *provider) termsOf(text string) []string {
	terms, known := p.terms[text]
	if known {
		return terms
	}
	content := text
	var value any
	if json.Unmarshal([]byte(text), &value) == nil {
		content = strings.Join(stringsIn(value), "\n")
	}
	// The patterns are slow and text repeats itself, so they run once for each distinct run of their characters.
	for run := range strings.FieldsFuncSeq(content, separates) {
		inRun, known := p.runs[run]
		if !known {
			words := slices.DeleteFunc(wordPattern.FindAllString(run, -1), func(word string) bool { return !identifierPattern.MatchString(word) })
			inRun = slices.Concat(words, pathPattern.FindAllString(run, -1), filePattern.FindAllString(run, -1))
			p.runs[run] = inRun
		}
		terms = append(terms, inRun...)
	}
	slices.Sort(terms)
	p.terms[text] = slices.Compact(terms)
	return p.terms[text]
}

func separates(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.@/-", r)
}

// stringsIn returns the string values of decoded JSON. Keys are left out, since a tool's schema always shows them.
func stringsIn(value any) (found []string) {
	switch value := value.(type) {
	case string:
		return []string{value}
	case map[string]any:
		return stringsIn(slices.Collect(maps.Values(value)))
	case []any:
		for _, item := range value {
			found = append(found, stringsIn(item)...)
		}
	}
	return found
}
