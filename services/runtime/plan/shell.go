package plan

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/syntax"
)

const (
	shellTool = "shell"
	// maxScript bounds what is parsed, and so the parser's depth.
	maxScript = 64 << 10
)

// word is one word of a command, without its quotes.
type word struct {
	text string
	// loose says that the shell may change it, as with a glob or an escape. computed says that it takes
	// in a variable or a command's output.
	loose, computed bool
}

func wordsOf(call *syntax.CallExpr) []word {
	words := make([]word, len(call.Args))
	for i, arg := range call.Args {
		var text strings.Builder
		words[i].add(&text, arg.Parts, `*?[{~\`)
		words[i].text = text.String()
	}
	return words
}

func (w *word) add(text *strings.Builder, parts []syntax.WordPart, special string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(strings.ReplaceAll(part.Value, `\`, ""))
			w.loose = w.loose || strings.ContainsAny(part.Value, special) && part.Value != "["
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
			w.computed = w.computed || part.Dollar
		case *syntax.DblQuoted:
			w.add(text, part.Parts, `\`)
			w.computed = w.computed || part.Dollar
		default:
			w.computed = true
		}
	}
}

func parseScript(script string, dialect syntax.LangVariant) (*syntax.File, error) {
	if len(script) > maxScript {
		return nil, fmt.Errorf("the command is longer than %d KiB", maxScript>>10)
	}
	return syntax.NewParser(syntax.Variant(dialect), syntax.KeepComments(true)).Parse(strings.NewReader(script), "")
}

// disputed reports whether shells and the parser may disagree on where a script's words and lines end.
func disputed(script string) bool {
	return strings.ContainsFunc(script, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) ||
		strings.Contains(script, "\\\n") && strings.Contains(script, "#")
}

// plain returns a script's commands if it is nothing but words, joined by ; && || or |.
func plain(script string) (commands [][]word) {
	file, err := parseScript(script, syntax.LangBash)
	if err != nil || disputed(script) {
		return nil
	}
	simple := true
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case nil, *syntax.File:
		case *syntax.BinaryCmd:
			simple = simple && node.Op != syntax.PipeAll
		case *syntax.Stmt:
			simple = simple && !node.Background && !node.Coprocess && !node.Negated
		case *syntax.CallExpr:
			words := wordsOf(node)
			simple = simple && len(node.Assigns) == 0 && !slices.ContainsFunc(words, func(w word) bool { return w.computed })
			commands = append(commands, words)
			return false
		default:
			simple = false
		}
		return simple
	})
	if !simple {
		return nil
	}
	return commands
}

// patternWords splits a shell rule, or returns nil if it is not one plain command.
func patternWords(pattern string) (words []string) {
	if commands := plain(pattern); len(commands) == 1 {
		for _, w := range commands[0] {
			words = append(words, w.text)
		}
	}
	return words
}

// script returns a shell call's command, and the shell that a child harness chose for it, if it did.
func (s *subject) script() (command, shell string, err error) {
	input, err := s.fields()
	command, isText := input["command"].(string)
	if err == nil && !isText {
		err = errors.New("the input has no command")
	}
	shell, _ = input["shell"].(string)
	return command, shell, err
}

// plainCommands returns what allow rules may cover, which is nothing unless a known shell will read the command.
func (s *subject) plainCommands() [][]word {
	command, shell, err := s.script()
	if err != nil || runtime.GOOS == "windows" || !slices.Contains([]string{"", "/bin/sh", "/usr/bin/sh", "/bin/zsh", "/usr/bin/zsh"}, shell) {
		return nil
	}
	return plain(command)
}

// spells reports whether a command is just what an allow rule says. A lone * stands for any words, or none.
func spells(pattern []string, command []word) bool {
	// reached[n] says that the pattern so far can spell the first n words.
	reached := make([]bool, len(command)+1)
	reached[0] = true
	for _, wanted := range pattern {
		next := make([]bool, len(reached))
		for n := range next {
			if wanted == "*" {
				next[n] = reached[n] || n > 0 && next[n-1]
			} else if n > 0 {
				next[n] = reached[n-1] && !command[n-1].loose && matches(wanted, command[n-1].text)
			}
		}
		reached = next
	}
	return reached[len(command)]
}
