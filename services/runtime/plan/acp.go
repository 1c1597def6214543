package plan

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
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
		c.that(len(plan.MCP) == 0, "/mcp", "cannot be used with Gemini CLI, which does not show the arguments of an MCP call when it asks")
	case Opencode:
		c.that(model.Name != "", at+"/name", "is required: opencode has no model of its own")
		if strings.HasPrefix(model.Name, "claude") {
			model.Provider = cmp.Or(model.Provider, Anthropic)
		}
		c.choice(&model.Provider, at+"/provider", OpenAI, Anthropic, OpenAIChat)
	}
	c.mcp(plan)
	c.acpDenials(plan)
	if model.Provider == "" {
		c.unused("no provider", at+"/baseUrl", at+"/apiKeyEnv")
		return
	}
	c.choice(&model.Provider, at+"/provider", OpenAI, Anthropic, OpenAIChat, Gemini)
	c.endpoint(model)
}

// renamedByACP is what the ACP programs turn into an underscore in the name of an MCP tool.
var renamedByACP = regexp.MustCompile(`[^A-Za-z0-9_*-]`)

// acpDenials refuses a deny rule that would never meet the name under which its MCP tool is called.
func (c *checker) acpDenials(plan *Plan) {
	check := func(tool string, at jsontext.Pointer) {
		renamed := renamedByACP.ReplaceAllString(tool, "_")
		c.that(renamed == tool, at, "would deny nothing, since an ACP program renames the tool; write %q", renamed)
	}
	for i, rule := range plan.Tools.Deny {
		if parts := strings.SplitN(rule.Tool, ":", 3); len(parts) == 3 && parts[0] == "mcp" {
			check(parts[2], index("/tools/deny", i))
		}
	}
	for name, server := range plan.MCP {
		for i, rule := range server.Tools.Deny {
			check(rule.Tool, index(jsontext.Pointer("/mcp").AppendToken(name)+"/tools/deny", i))
		}
	}
}
