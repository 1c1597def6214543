package gitguard

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/sandbox/internal/realpath"
)

// The patterns accept only what git itself writes. Any other line counts as able to run code,
// so a difference between this reader and git's errs on the safe side.
var (
	sectionLine = regexp.MustCompile(`^\[([A-Za-z0-9-]+)(?: "([^"\\\n]*)")?\]$`)
	valueLine   = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9-]*)[ \t]*(?:=[ \t]*(.*))?$`)
	// pathLine is lenient, since to miss a path is the unsafe side.
	pathLine = regexp.MustCompile(`(?im)^[ \t]*(?:\[.*\])?[ \t]*(hookspath|path)[ \t]*=[ \t]*(?:"([^"\n]*)"|([^#;\r\n]*))`)

	harmlessKey = regexp.MustCompile(`^(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|` +
		`symlinks|autocrlf|eol|sparsecheckout|sparsecheckoutcone)|user\.(name|email)|init\.defaultbranch|pull\.(rebase|ff)|` +
		`push\.(default|autosetupremote)|extensions\.(objectformat|refstorage|worktreeconfig)|commit\.gpgsign|` +
		`branch\.(merge|rebase|description)|remote\.(fetch|tagopt|promisor|partialclonefilter)|submodule\.active)$`)
	// A remote on this machine has hooks of its own, which a push would run.
	networkURL = regexp.MustCompile(`^((https?|ssh|git)://\w|\w+@\w)`)
	remoteName = regexp.MustCompile(`^(\w[\w-]*|\.)$`)
)

const disabledMark = "# disabled by Reins: "

// setting is one logical line of a config file.
type setting struct {
	text string
	// id is the line within its section, or empty if the line cannot run code.
	id string
}

func (g *Guard) readSettings(path, content string) []setting {
	var settings []setting
	var header, section, text string
	lines := slices.Collect(strings.Lines(content))
	for i, line := range lines {
		if text += line; strings.HasSuffix(strings.TrimRight(line, "\r\n"), `\`) && i+1 < len(lines) {
			continue
		}
		trimmed := strings.Trim(text, " \t\r\n")
		harmless := false
		if match := sectionLine.FindStringSubmatch(trimmed); match != nil {
			header, section, harmless = trimmed, strings.ToLower(match[1]), true
		} else if match := valueLine.FindStringSubmatch(trimmed); match != nil {
			harmless = g.isHarmless(path, section+"."+strings.ToLower(match[1]), match[2])
		} else if trimmed == "" || strings.ContainsAny(trimmed[:1], "#;") && !strings.Contains(trimmed, "\n") {
			harmless = true
		} else if strings.Contains(trimmed, "[") {
			// The line may open a section, so nothing is known of those that follow.
			header, section = header+trimmed, "?"
		}
		next := setting{text: text}
		if !harmless {
			next.id = header + trimmed
		}
		settings, text = append(settings, next), ""
	}
	return settings
}

func (g *Guard) isHarmless(path, key, value string) bool {
	switch key {
	case "remote.url", "submodule.url":
		return networkURL.MatchString(value)
	case "branch.remote":
		return remoteName.MatchString(value)
	case "core.worktree": // every submodule has one
		tree, _ := realpath.Resolve(realpath.From(filepath.Dir(path), value))
		return strings.Contains(path, "/.git/modules/") && !strings.ContainsAny(value, `"\#;~`) && realpath.Within(tree, g.workspace) && !inGitFolder(g.workspace, tree)
	}
	return harmlessKey.MatchString(key)
}

// disableNewSettings comments out the lines that could run code and that the file did not have before.
func (g *Guard) disableNewSettings(path, before, after string) string {
	known := map[string]bool{"": true}
	for _, s := range g.readSettings(path, before) {
		known[s.id] = true
	}
	var result strings.Builder
	for _, s := range g.readSettings(path, after) {
		for line := range strings.Lines(s.text) {
			if !known[s.id] {
				result.WriteString(disabledMark)
				if body := strings.TrimRight(line, "\r\n"); strings.HasSuffix(body, `\`) {
					line = body + " #\n" // or the next reading would join it to the following line
				}
			}
			result.WriteString(line)
		}
	}
	return result.String()
}
