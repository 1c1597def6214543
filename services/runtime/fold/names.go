package fold

import (
	"iter"
	"slices"
	"strings"
	"unicode"
)

const (
	leastName = 4
	mostName  = 300
)

// names yields what an agent could not guess and may have to repeat exactly: paths, file names, words that are
// called as functions, and words that are not plain prose, such as those with an inner capital, an underscore or a digit.
func names(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run := range strings.FieldsFuncSeq(text, func(r rune) bool { return !inWord(r) && !strings.ContainsRune("./-@(", r) }) {
			for more := true; more; {
				var part string
				part, run, more = strings.Cut(run, "(")
				part = strings.TrimRight(part, "./-@")
				if len(part) < leastName {
					continue
				}
				if isPath(part) {
					if len(part) <= mostName && !yield(part) {
						return
					}
					continue
				}
				for word := range strings.SplitSeq(part, ".") {
					if len(word) >= leastName && len(word) <= mostName && (more || isCoined(word)) && !yield(word) {
						return
					}
				}
			}
		}
	}
}

func inWord(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }

func isPath(run string) bool {
	if strings.ContainsAny(run[1:], "/@") {
		return true
	}
	dot := strings.LastIndexByte(run, '.')
	extension := run[dot+1:]
	return dot > 0 && len(extension) <= 4 && strings.Count(run, ".") == 1 && !strings.ContainsFunc(extension, func(r rune) bool { return !unicode.IsLower(r) })
}

func isCoined(word string) bool {
	var letter, digit, mark bool
	for i, r := range word {
		letter = letter || unicode.IsLetter(r)
		digit = digit || unicode.IsDigit(r)
		mark = mark || r == '_' || r == '-' || i > 0 && unicode.IsUpper(r)
	}
	if !letter || unicode.IsDigit(rune(word[0])) {
		return digit && len(word) >= 6 // A short one is a count or a measure, and a long one an id or a date.
	}
	return digit || mark
}

// digester makes the digests of one conversation, in order. It lists a name only where nothing earlier will go on
// showing it, so the digests together are an index in which each name is paid for once.
type digester struct {
	shown  map[string]bool
	passed map[string]int // How often a name that no digest had room for has been seen.
}

// note records text that stays in the request.
func (d *digester) note(text string) {
	if d.shown == nil {
		d.shown, d.passed = map[string]bool{}, map[string]int{}
	}
	for name := range names(text) {
		d.shown[name] = true
		delete(d.passed, name)
	}
}

// fresh returns the names in text that neither beside nor anything earlier shows, in at most room bytes. The most
// often seen come first.
func (d *digester) fresh(text, beside string, room int) string {
	d.note("")
	var found []string
	here := map[string]bool{}
	for name := range names(beside) {
		here[name] = true
	}
	for name := range names(text) {
		if d.shown[name] {
			continue
		}
		if d.passed[name]++; !here[name] {
			here[name] = true
			found = append(found, name)
		}
	}
	slices.SortStableFunc(found, func(a, b string) int { return d.passed[b] - d.passed[a] })
	found = slices.DeleteFunc(found, func(name string) bool {
		if len(name) >= room {
			return true
		}
		room -= len(name) + 1
		return false
	})
	return strings.Join(found, " ")
}
