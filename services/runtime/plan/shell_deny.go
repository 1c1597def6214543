package plan

import (
	"cmp"
	"path"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxNesting is how many scripts deep, as in sh -c "eval '…'", a deny rule looks.
const maxNesting = 3

// sighting is whether a script runs what a deny rule names.
type sighting int

const (
	absent sighting = iota
	possible
	present
)

// survey is all the commands in a script, however they are nested.
type survey struct {
	commands [][]word
	// partial says that the script may run others too.
	partial bool
	err     error
}

func runsScripts(program string) bool {
	return slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh", "ash", "eval", "source", ".", "trap", "alias", "su", "watch"}, path.Base(program))
}

func runsArguments(program string) bool {
	return slices.Contains([]string{
		"env", "sudo", "doas", "command", "builtin", "exec", "time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "xargs",
		"find", "flock", "chroot", "busybox", "strace",
	}, path.Base(program))
}

// read fails if the script is not bash. It also reads it as a POSIX shell would, which splits some text differently.
func (s *survey) read(script string, depth int) error {
	s.partial = s.partial || disputed(script)
	var inner []string
	for _, dialect := range []syntax.LangVariant{syntax.LangBash, syntax.LangPOSIX} {
		file, err := parseScript(script, dialect)
		if err != nil && dialect == syntax.LangBash {
			return err
		} else if err != nil {
			s.partial = true
			continue
		}
		syntax.Walk(file, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
				inner = append(inner, s.note(wordsOf(call))...)
			}
			return true
		})
	}
	if depth < maxNesting {
		slices.Sort(inner)
		for _, script := range slices.Compact(inner) {
			_ = s.read(script, depth+1) // An argument need not be a script, and the survey is partial already.
		}
	}
	return nil
}

// note adds a command, and returns those of its arguments that may be scripts.
func (s *survey) note(command []word) (scripts []string) {
	s.commands = append(s.commands, command)
	at := slices.IndexFunc(command, func(w word) bool { return runsScripts(w.text) && (w.text != "." || w == command[0]) })
	if at < 0 || at > 0 && !runsArguments(command[0].text) {
		return nil
	}
	s.partial = true
	for _, argument := range command[at+1:] {
		scripts = append(scripts, argument.text)
	}
	return append(scripts, strings.Join(scripts, " "))
}

// runs looks for a deny rule's program, under any path or wrapper, followed by the rule's other words in order.
func (s *subject) runs(pattern []string) (sighting, error) {
	if s.nested == nil {
		command, _, err := s.script()
		s.nested = &survey{partial: runtime.GOOS == "windows"}
		s.nested.err = cmp.Or(err, s.nested.read(command, 0))
	}
	found := absent
	if s.nested.partial {
		found = possible
	}
	for _, command := range s.nested.commands {
		found = max(found, sight(pattern, command))
	}
	return found, s.nested.err
}

func sight(pattern []string, command []word) sighting {
	unsure := func(w word) bool { return w.loose || w.computed }
	programs := command[:1]
	if runsArguments(command[0].text) {
		programs = command
	}
	at := slices.IndexFunc(programs, func(w word) bool { return matches(path.Base(pattern[0]), path.Base(w.text)) })
	if at < 0 {
		if slices.ContainsFunc(programs, unsure) {
			return possible
		}
		return absent
	}
	rest := command[at+1:]
	for _, wanted := range pattern[1:] {
		if wanted == "*" {
			continue
		}
		next := slices.IndexFunc(rest, func(w word) bool { return matches(wanted, w.text) })
		if next < 0 && (slices.ContainsFunc(command, unsure) || path.Base(command[0].text) == "xargs") {
			return possible
		} else if next < 0 {
			return absent
		}
		rest = rest[next+1:]
	}
	return present
}
