package view

import (
	"encoding/json/v2"
	"slices"
	"strings"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// change is one file of an apply_patch. Only an update has a unified diff: the others have the file's content.
type change struct {
	Path   string `json:"path"`
	Kind   string `json:"kind"`
	MoveTo string `json:"moveTo"`
	Diff   string `json:"diff"`
}

// patch returns the changes of an apply_patch and its other members. Changes that hold anything more do not
// count as such, so that they are shown as the JSON that they are.
func patch(tool, input string) (changes []change, rest []member) {
	if tool != "apply_patch" {
		return nil, nil
	}
	rest = members(input)
	i := slices.IndexFunc(rest, func(m member) bool { return m.name == "changes" })
	if i < 0 || json.Unmarshal(rest[i].value, &changes, json.RejectUnknownMembers(true)) != nil || len(changes) == 0 {
		return nil, nil
	}
	return changes, slices.Delete(rest, i, i+1)
}

func (c change) title() string {
	if c.MoveTo != "" {
		return join(c.Kind, Shell(c.Path), "and move it to", Shell(c.MoveTo))
	}
	return join(c.Kind, Shell(c.Path))
}

func (p *Printer) change(c change) {
	p.Line(Bold, "  %s", c.title())
	p.diff(c.Kind, c.Diff)
}

func (p *Printer) diff(kind, diff string) {
	defer p.together()()
	for line := range strings.Lines(diff) {
		switch kind {
		case "add":
			line = "+" + line
		case "delete":
			line = "-" + line
		}
		switch line[0] {
		case '+':
			p.Quote(Good, line)
		case '-':
			p.Quote(Bad, line)
		case '@':
			p.Quote(Voice, line)
		default:
			p.Quote(Plain, line)
		}
	}
}

// proposal writes an action's diff, if it has one, and then all of its input that the diff does not show.
func (p *Printer) proposal(pending *supervisev1.PendingAction) {
	action, diff := pending.GetAction(), pending.GetDiff()
	if diff != "" {
		p.diff("", diff)
	}
	// A diff that was cut short ends in a note, with no line break.
	if !strings.HasSuffix(diff, "\n") {
		p.Input("input", action.GetTool(), action.GetInputJson())
		return
	}
	for _, m := range members(action.GetInputJson()) {
		if !slices.Contains([]string{"content", "oldText", "newText"}, m.name) {
			p.value("input."+m.name, m.value)
		}
	}
}
