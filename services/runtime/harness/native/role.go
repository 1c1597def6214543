package native

import (
	"cmp"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// as returns the loop as a session's settings and a sub-agent's role change it.
func (l *loop) as(info harness.TurnInfo) *loop {
	if info.Cwd == "" && info.Model == "" && info.SystemPrompt == "" && len(info.Subagents) == 0 {
		return l
	}
	role := new(*l)
	role.ModelName = cmp.Or(l.Plan.ModelName(info), l.ModelName)
	if depth := len(info.Subagents); depth > 0 {
		subagent := l.Plan.Subagents[info.Subagents[depth-1]]
		role.Instructions = subagent.Instructions
		if subagent.Model.Script != nil {
			role.Model = Scripted(subagent.Model.Script)
		}
	}
	role.Instructions = strings.TrimSpace(role.Instructions + "\n\n" + info.SystemPrompt)
	if info.Cwd != "" {
		role.workIn(info.Cwd)
	}
	return role
}

// offered leaves out the tools that a sub-agent lacks. It comes before folding adds its own, so a recall here is memory's.
func (l *loop) offered(tools toolbox, info harness.TurnInfo) toolbox {
	if len(info.Subagents) == 0 {
		return tools
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool harness.Tool) bool {
		_, lacks := l.Plan.NotGiven(info.Subagents, tool.Name)
		return lacks || tool.Name == "handoff"
	})
}
