package plan

import (
	"slices"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// What happens to a call that no list names.
const (
	ApproveByDefault = "default" // ask, unless it only reads the workspace
	ApproveAlways    = "always"  // ask for every call, allowed or not
	ApproveNever     = "never"   // refuse what would have asked
)

var builtInTools = []string{"shell", "read_file", "search", "write_file", "edit_file", "apply_patch", "ask_user", "recall", "unfold", "delegate", "handoff", "remember", "recall_memory"}

// Tools is the policy for tool calls. In its patterns, * stands for any text.
type Tools struct {
	Allow    []string `json:"allow,omitempty"`
	Deny     []string `json:"deny,omitempty"`
	Approval string   `json:"approval,omitempty"`
	// TerminateOn lists the kinds of tool error that end a turn without another model call.
	TerminateOn []string `json:"terminateOn,omitempty"`
}

// Gate says whether a call runs, asks or is refused, and by which rule. Only a person can answer a question,
// so no rule allows one.
func (t Tools) Gate(tool string, readOnly, question bool) (runtimev1.Verdict, string) {
	if pattern, denied := firstMatch(t.Deny, tool); denied {
		return runtimev1.Verdict_VERDICT_DENY, "tools.deny: " + pattern
	}
	rule := "tools.approval: " + t.Approval
	if t.Approval != ApproveAlways && !question {
		if pattern, allowed := firstMatch(t.Allow, tool); allowed {
			return runtimev1.Verdict_VERDICT_ALLOW, "tools.allow: " + pattern
		}
		if readOnly {
			return runtimev1.Verdict_VERDICT_ALLOW, rule + " (it only reads)"
		}
	}
	if t.Approval == ApproveNever {
		return runtimev1.Verdict_VERDICT_DENY, rule
	}
	return runtimev1.Verdict_VERDICT_ASK, rule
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
	return strings.HasPrefix(pattern, "*") || pattern == "mcp*" ||
		slices.ContainsFunc(builtInTools, func(tool string) bool { return matches(pattern, tool) })
}
