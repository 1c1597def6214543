// Package plan reads and checks the document that describes an agent.
package plan

import (
	"encoding/json"
	"net/url"
)

// The harnesses.
const (
	Codex    = "codex"
	Native   = "native"
	External = "external"
)

// The model providers.
const (
	OpenAI     = "openai"
	OpenAIChat = "openai-chat"
	Anthropic  = "anthropic"
	Scripted   = "scripted"
)

// Plan is data only. Parse fills in its defaults.
type Plan struct {
	Name      string               `json:"name"`
	Sandbox   Sandbox              `json:"sandbox,omitzero"`
	Workspace Workspace            `json:"workspace,omitzero"`
	Harness   Harness              `json:"harness"`
	MCP       map[string]MCPServer `json:"mcp,omitempty"`
	Tools     Tools                `json:"tools,omitzero"`
	Fold      Fold                 `json:"fold,omitzero"`
	Subagents map[string]Subagent  `json:"subagents,omitempty"`
	Handoff   []string             `json:"handoff,omitempty"`
	Memory    Memory               `json:"memory,omitzero"`
	Hooks     Hooks                `json:"hooks,omitzero"`
	Budget    Budget               `json:"budget,omitzero"`
	Approvals Approvals            `json:"approvals,omitzero"`

	// wantsOwnFolder says that the text asked for a folder of Reins's making, and did not just leave the root out.
	wantsOwnFolder bool
}

// Network lists the hosts that commands may reach.
type Network struct {
	Allow []string `json:"allow,omitempty"`
}

// Harness is the loop that talks to the model.
type Harness struct {
	Kind         string   `json:"kind"`
	Command      []string `json:"command,omitempty"`
	Model        Model    `json:"model,omitzero"`
	Instructions string   `json:"instructions,omitempty"`
	// UseLogin places the server user's saved login inside the sandbox, instead of using a key.
	UseLogin bool `json:"useLogin,omitzero"`
	// Options are an extension's own settings.
	Options json.RawMessage `json:"options,omitzero"`
	// Agent names a known ACP program. Any other needs Mode, a mode in which it asks, or AlwaysAsks.
	Agent      string `json:"agent,omitempty"`
	Mode       string `json:"mode,omitempty"`
	AlwaysAsks bool   `json:"alwaysAsks,omitzero"`
	// RawEvents keeps a child harness's own messages, as the agent's "raw" events.
	RawEvents bool `json:"rawEvents,omitzero"`
}

// Model says which model to call, and how.
type Model struct {
	Provider string `json:"provider,omitempty"`
	Name     string `json:"name,omitempty"`
	BaseURL  string `json:"baseUrl,omitempty"`
	// APIKeyEnv names the variable of the server's environment that holds the key.
	APIKeyEnv string  `json:"apiKeyEnv,omitempty"`
	Script    []Reply `json:"script,omitempty"`
	// Prices add to and replace the built-in ones, by model name.
	Prices map[string]Price `json:"prices,omitempty"`
	// MaxOutputTokens bounds each reply, and ContextWindow is what folding keeps a request inside.
	MaxOutputTokens int `json:"maxOutputTokens,omitzero"`
	ContextWindow   int `json:"contextWindow,omitzero"`
	// Thinking is "off" or a level of effort. Without it, the provider decides.
	Thinking string `json:"thinking,omitempty"`
}

// Reply is one message of the scripted model: text, one call, or several calls at once.
type Reply struct {
	Text  string          `json:"text,omitempty"`
	Tool  string          `json:"tool,omitempty"`
	Input json.RawMessage `json:"input,omitzero"`
	Calls []Call          `json:"calls,omitempty"`
}

// Call is one of a Reply's several calls.
type Call struct {
	Tool  string          `json:"tool"`
	Input json.RawMessage `json:"input"`
}

// AllCalls returns the reply's calls, whichever way they were written.
func (r Reply) AllCalls() []Call {
	if r.Tool != "" {
		return []Call{{r.Tool, r.Input}}
	}
	return r.Calls
}

// Unconfined reports whether the plan turns the sandbox's isolation off.
func (p *Plan) Unconfined() bool { return p.Sandbox.Isolation == "none" }

// Portable reports whether any replica can run the plan's turns, because none keeps files that the others lack.
func (p *Plan) Portable() bool {
	return p.Workspace.Shared && p.Harness.Kind == Native && p.Plain() && !p.Hooks.Any() && len(p.Workspace.Watches) == 0
}

// Hosts lists all that the sandbox may reach: the allowed hosts, and those that a login is for.
// The MCP servers' are not among them, so that no command can go round the gate.
func (p *Plan) Hosts() []string {
	hosts := append([]string(nil), p.Sandbox.Network.Allow...)
	if p.Harness.UseLogin {
		hosts = append(hosts, "chatgpt.com:443", "auth.openai.com:443", "api.openai.com:443")
	}
	return hosts
}

// hostOf returns the host and port of an HTTP URL, or nothing if it is not one.
func hostOf(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.User != nil {
		return ""
	}
	return parsed.Host
}
