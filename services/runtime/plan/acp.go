package plan

import (
	"cmp"
	"strings"
)

// ACP is the harness that drives a program through the Agent Client Protocol.
const ACP = "acp"

// The ACP programs that Reins knows how to make ask. Gemini is also the name of its provider.
const (
	Claude   = "claude"
	Gemini   = "gemini"
	Opencode = "opencode"
)

const geminiURL = "https://generativelanguage.googleapis.com"

// HasProcess reports whether each running turn has a harness process in the sandbox.
func (p *Plan) HasProcess() bool { return p.Harness.Kind == Codex || p.Harness.Kind == ACP }

func (c *checker) acp(plan *Plan) {
	const at = "/harness/model"
	h, model := &plan.Harness, &plan.Harness.Model
	c.unused("the acp harness", at+"/script", "/harness/useLogin")
	if h.Agent == "" {
		c.that(len(h.Command) > 0, "/harness/agent", "is required (claude, gemini or opencode), unless command names another program")
		c.that((h.Mode != "") != h.AlwaysAsks, "/harness/mode",
			"must name a mode in which this program asks before it acts; or, if it always asks, leave mode out and set alwaysAsks: true")
	} else {
		c.choice(&h.Agent, "/harness/agent", Claude, Gemini, Opencode)
		c.unused("an agent that Reins knows", "/harness/mode", "/harness/alwaysAsks")
	}
	switch h.Agent {
	case Claude:
		c.choice(&model.Provider, at+"/provider", Anthropic)
	case Gemini:
		c.choice(&model.Provider, at+"/provider", Gemini)
	case Opencode:
		c.that(model.Name != "", at+"/name", "is required: opencode has no model of its own")
		if strings.HasPrefix(model.Name, "claude") {
			model.Provider = cmp.Or(model.Provider, Anthropic)
		}
		c.choice(&model.Provider, at+"/provider", OpenAI, Anthropic, OpenAIChat)
	}
	c.mcp(plan)
	if model.Provider == "" {
		c.unused("no provider", at+"/baseUrl", at+"/apiKeyEnv")
		return
	}
	c.choice(&model.Provider, at+"/provider", OpenAI, Anthropic, OpenAIChat, Gemini)
	c.endpoint(model)
}
