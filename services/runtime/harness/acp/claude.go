package acp

import (
	"context"
	"strconv"
	"strings"

	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func claude() agent {
	return agent{
		name: "Claude", program: "claude-agent-acp", install: "npm install -g @agentclientprotocol/claude-agent-acp@0.119.2",
		mode: "default", prepare: prepareClaude, describe: describeClaude,
	}
}

func prepareClaude(ctx context.Context, r *run, command *sandbox.Command) error {
	tools := []string{"Bash", "Edit", "Write", "Read", "Glob", "Grep"}
	r.meta = object{
		"systemPrompt": object{"append": r.instructions(ctx, "CLAUDE.md", "AGENTS.md"), "snapshot": false},
		"claudeCode": object{"options": object{
			"tools": tools,
			// No file of settings is read, so none can add hooks, servers or rules.
			"settingSources":                  []string{},
			"strictMcpConfig":                 true,
			"allowDangerouslySkipPermissions": false,
			// A rule that asks outranks every rule and mode that allows.
			"settings": object{"permissions": object{"ask": append([]string{"mcp__*"}, tools...)}},
		}},
	}
	command.Env = append(command.Env, r.modelVariables()...)
	command.Env = append(command.Env, "CLAUDE_CONFIG_DIR="+r.path("claude"), "CLAUDE_CODE_TMPDIR="+r.Sandbox.Layout().Temp)
	command.Env = append(command.Env, "MCP_TOOL_TIMEOUT="+patience(), "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT="+patience())
	if r.Model != "" {
		command.Env = append(command.Env, "ANTHROPIC_MODEL="+r.Model)
	}
	switchOn(command,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_AUTOUPDATER", "DISABLE_ERROR_REPORTING",
		// These would write files, run git, or go on working, unasked.
		"CLAUDE_CODE_DISABLE_AUTO_MEMORY", "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS", "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS",
		// Otherwise a cd in one command moves the next, and the approver would be shown the wrong folder.
		"CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR",
		// The process is killed as soon as it has answered.
		"CLAUDE_CODE_EAGER_FLUSH",
	)
	return r.furnish(command, nil, "claude")
}

func patience() string { return strconv.FormatInt(child.Patience.Milliseconds(), 10) }

func describeClaude(ctx context.Context, r *run, c *toolCall) (harness.Call, bool) {
	if tool, ok := strings.CutPrefix(c.name, "mcp__"); ok {
		return r.mcpCall(ctx, tool, "__", c.input), true
	}
	// An edit shows only the text to replace, and not where or how often that occurs.
	var edit struct {
		Path string `json:"file_path"`
		Old  string `json:"old_string"`
		New  string `json:"new_string"`
		All  bool   `json:"replace_all"`
	}
	if c.name != "Edit" {
		return harness.Call{}, false
	}
	if readInput(c.input, &edit) != nil {
		return otherCall(c), true
	}
	if edit.Old == "" {
		return harness.Call{}, false
	}
	content, err := r.Sandbox.ReadFile(ctx, r.absolute(edit.Path), limits.Reply)
	before, count := string(content), 1
	if edit.All {
		count = -1
	}
	if err != nil || !strings.Contains(before, edit.Old) {
		return otherCall(c), true
	}
	return child.PatchCall([]child.Change{r.change(edit.Path, &before, strings.Replace(before, edit.Old, edit.New, count))}, ""), true
}
