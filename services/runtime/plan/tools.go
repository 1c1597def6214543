package plan

import (
	"cmp"
	"slices"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// What happens to a call that no list names.
const (
	ApproveByDefault = "default" // ask, unless it only reads the workspace
	ApproveAlways    = "always"  // ask for every call, allowed or not
	ApproveNever     = "never"   // refuse what would have asked
)

var builtInTools = []string{"shell", "read_file", "search", "write_file", "edit_file", "apply_patch", "ask_user", "recall", "unfold", "delegate", "handoff", "remember"}

// Tools is the policy for tool calls.
type Tools struct {
	Allow    []Rule `json:"allow,omitempty"`
	Deny     []Rule `json:"deny,omitempty"`
	Approval string `json:"approval,omitempty"`
	// TerminateOn lists the kinds of tool error that end a turn without another model call.
	TerminateOn []string `json:"terminateOn,omitempty"`
}

// Gate says whether a call runs, asks or is refused, and by which rule. Only a person can answer a question,
// so no rule allows one.
func (p *Plan) Gate(call harness.Call) (runtimev1.Verdict, string) {
	asked, lists := &subject{Call: call}, []policy{{p.Tools, "tools", call.Tool}}
	approval := lists[0]
	if rest, isMCP := strings.CutPrefix(call.Tool, "mcp:"); isMCP {
		name, tool, _ := strings.Cut(rest, ":")
		if server := p.MCP[name]; server.Disabled() {
			return runtimev1.Verdict_VERDICT_DENY, "mcp." + name + ".enabled: false"
		} else if lists = append(lists, policy{server.Tools, "mcp." + name + ".tools", tool}); server.Tools.Approval != "" {
			approval = lists[1]
		}
	}
	denial, doubt := asked.denied(lists)
	if denial == "" && call.Tool == "search" && p.Harness.Kind != Native {
		denial, doubt = p.Tools.unfilteredSearch(doubt)
	}
	if denial != "" {
		return runtimev1.Verdict_VERDICT_DENY, denial
	}
	rule := cmp.Or(doubt, approval.key+".approval: "+approval.Approval)
	if approval.Approval != ApproveAlways && !call.Question && doubt == "" {
		if allowance := asked.allowed(lists); allowance != "" {
			return runtimev1.Verdict_VERDICT_ALLOW, allowance
		}
		if call.ReadOnly {
			return runtimev1.Verdict_VERDICT_ALLOW, rule + " (it only reads)"
		}
	}
	if approval.Approval == ApproveNever {
		return runtimev1.Verdict_VERDICT_DENY, rule
	}
	return runtimev1.Verdict_VERDICT_ASK, rule
}

// unfilteredSearch judges a search that another harness runs, from which Reins cannot take the files that may not be read.
func (t Tools) unfilteredSearch(earlier string) (denial, doubt string) {
	doubt = earlier
	for _, rule := range t.Deny {
		switch name := "tools.deny: " + rule.String(); {
		case !matches(rule.Tool, "read_file"):
		case rule.When == "":
			return name + " (a search reads files)", ""
		default:
			doubt = cmp.Or(doubt, name+" (a search may read such a file)")
		}
	}
	return "", doubt
}

// policy is one set of lists, where it stands in the plan, and the name by which its rules know a call's tool.
type policy struct {
	Tools
	key, tool string
}

// denied returns the rule that denies a call, or else one that might and so keeps it from running unasked.
func (s *subject) denied(lists []policy) (denial, doubt string) {
	for _, list := range lists {
		for _, rule := range list.Deny {
			found, err := s.sees(rule, list.tool)
			if found == absent && err == nil {
				continue
			}
			holds := true
			if err == nil {
				holds, err = s.meets(rule)
			}
			switch name := list.key + ".deny: " + rule.String(); {
			case err != nil:
				return name + " (it could not be checked: " + err.Error() + ")", ""
			case holds && found == present:
				return name, ""
			case holds:
				doubt = cmp.Or(doubt, name+" (the command may come to that when it runs)")
			}
		}
	}
	return "", doubt
}

func (s *subject) sees(rule Rule, tool string) (sighting, error) {
	switch {
	case rule.words != nil && tool == shellTool:
		return s.runs(rule.words)
	case rule.words == nil && matches(rule.Tool, tool):
		return present, nil
	}
	return absent, nil
}

// allowed returns the rule that allows a call, or the shell rules that between them allow each of its commands.
func (s *subject) allowed(lists []policy) string {
	var shellRules []Rule
	for _, list := range lists {
		for _, rule := range list.Allow {
			if rule.words == nil && !matches(rule.Tool, list.tool) || rule.words != nil && list.tool != shellTool {
				continue
			}
			if holds, _ := s.meets(rule); holds && rule.words == nil { // A rule that fails allows nothing.
				return list.key + ".allow: " + rule.String()
			} else if holds {
				shellRules = append(shellRules, rule)
			}
		}
	}
	if shellRules == nil {
		return ""
	}
	var used []string
	for _, command := range s.plainCommands() {
		i := slices.IndexFunc(shellRules, func(rule Rule) bool { return spells(rule.words, command) })
		if i < 0 {
			return ""
		}
		if name := "tools.allow: " + shellRules[i].String(); !slices.Contains(used, name) {
			used = append(used, name)
		}
	}
	return strings.Join(used, "; ")
}

func firstMatch(patterns []string, name string) (string, bool) {
	for _, pattern := range patterns {
		if matches(pattern, name) {
			return pattern, true
		}
	}
	return "", false
}

// matches differs from path.Match in that * crosses a slash, which an MCP tool's name may hold.
func matches(pattern, name string) bool {
	parts := strings.Split(pattern, "*")
	if len(parts) == 1 {
		return pattern == name
	}
	name, found := strings.CutPrefix(name, parts[0])
	for _, part := range parts[1 : len(parts)-1] {
		if found {
			_, name, found = strings.Cut(name, part)
		}
	}
	return found && strings.HasSuffix(name, parts[len(parts)-1])
}

// canMatch catches a misspelt pattern, which in a deny list would protect nothing.
func canMatch(pattern string) bool {
	if rest, ok := strings.CutPrefix(pattern, "mcp:"); ok {
		return strings.ContainsAny(rest, ":*")
	}
	return strings.HasPrefix(pattern, "*") || strings.HasPrefix(pattern, "acp:") || pattern == "mcp*" ||
		slices.ContainsFunc(builtInTools, func(tool string) bool { return matches(pattern, tool) })
}

// MayHaveTool reports whether a name is that of a built-in tool, or could be that of a tool of the plan's servers.
func (p *Plan) MayHaveTool(tool string) bool {
	if parts := strings.SplitN(tool, ":", 3); len(parts) == 3 && parts[0] == "mcp" {
		_, known := p.MCP[parts[1]]
		return known
	}
	return !strings.Contains(tool, "*") && canMatch(tool)
}
