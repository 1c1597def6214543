package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"slices"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// Subagent is a role that the agent can give a task to. It shares the agent's workspace, policy and provider.
type Subagent struct {
	// Description tells the caller's model what the sub-agent is for.
	Description  string `json:"description,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// Tools lists, as patterns, those of its caller's tools that it has.
	Tools []string      `json:"tools"`
	Model SubagentModel `json:"model,omitzero"`
}

// SubagentModel is what a sub-agent's model has of its own.
type SubagentModel struct {
	Name   string  `json:"name,omitempty"`
	Script []Reply `json:"script,omitempty"`
}

// Memory names where an agent's facts are kept. Agents of one tenant that name the same namespace share them.
type Memory struct {
	Namespace string `json:"namespace,omitempty"`
}

// ModelName names the model of a turn: its innermost sub-agent's, else the one that its session chose, else the plan's.
func (p *Plan) ModelName(turn harness.TurnInfo) string {
	var own string
	if depth := len(turn.Subagents); depth > 0 {
		own = p.Subagents[turn.Subagents[depth-1]].Model.Name
	}
	return cmp.Or(own, turn.Model, p.Harness.Model.Name)
}

// WithoutTool returns the first of a chain of sub-agents that lacks a tool. Each has at most what its caller has.
func (p *Plan) WithoutTool(subagents []string, tool string) (name string, lacks bool) {
	if tool == "recall" || tool == "unfold" { // Unless it is given them, they reach nothing but its own conversation.
		return "", false
	}
	return p.NotGiven(subagents, tool)
}

// NotGiven is WithoutTool by the plan's lists alone.
func (p *Plan) NotGiven(subagents []string, tool string) (name string, lacks bool) {
	for _, name := range subagents {
		if _, has := firstMatch(p.Subagents[name].Tools, tool); !has {
			return name, true
		}
	}
	return "", false
}

func (c *checker) team(plan *Plan) {
	if plan.Harness.Kind == Native {
		c.unused("the native harness", "/harness/rawEvents")
	} else {
		c.unused("any harness but native", "/subagents", "/handoff", "/memory", "/tools/terminateOn")
	}
	for i := range plan.Tools.TerminateOn {
		var kinds []string
		for _, kind := range harness.ErrorKinds() {
			kinds = append(kinds, string(kind))
		}
		c.choice(&plan.Tools.TerminateOn[i], jsontext.Pointer(fmt.Sprint("/tools/terminateOn/", i)), kinds...)
	}
	for i, agent := range plan.Handoff {
		c.that(namePattern.MatchString(agent) && agent != plan.Name, jsontext.Pointer(fmt.Sprint("/handoff/", i)), "must be the name of another agent")
	}
	if c.doc.lines["/memory"] != 0 {
		c.that(namePattern.MatchString(plan.Memory.Namespace), "/memory/namespace", "is required, and is written like an agent's name")
	}
	for _, name := range slices.Sorted(maps.Keys(plan.Subagents)) {
		subagent, at := plan.Subagents[name], jsontext.Pointer("/subagents").AppendToken(name)
		c.that(namePattern.MatchString(name), at, "must be named like an agent")
		c.that(subagent.Tools != nil, at+"/tools", "is required: the tools that it has, which may be []")
		for i, pattern := range subagent.Tools {
			c.that(canMatch(pattern), at+jsontext.Pointer(fmt.Sprint("/tools/", i)), "%q matches no tool", pattern)
		}
		if plan.Harness.Model.Provider == Scripted {
			c.script(subagent.Model.Script, at+"/model/script")
		} else {
			c.unused("a real model", at+"/model/script")
		}
	}
}
