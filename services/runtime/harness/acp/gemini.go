package acp

import (
	"context"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// geminiPolicy is in the administrator's tier, which outranks every other.
const geminiPolicy = `[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "read_file", "list_directory", "glob", "grep_search"]
# Without a pattern, it allows the commands that it thinks are safe.
argsPattern = "."
decision = "ask_user"
priority = 999
`

func gemini() agent {
	return agent{
		name: "Gemini CLI", program: "gemini", install: "npm install -g @google/gemini-cli@0.72.0",
		mode: "default", prepare: prepareGemini, describe: describeGemini, dropsResults: true,
	}
}

func prepareGemini(ctx context.Context, r *run, command *sandbox.Command) error {
	command.Args = append(command.Args, "--acp", "--admin-policy", r.path("policy.toml"))
	if r.Model != "" {
		command.Args = append(command.Args, "--model="+r.Model)
	}
	command.Env = append(command.Env, r.modelVariables()...)
	// In a folder that it does not trust, it reads no settings, hooks, policies or .env.
	command.Env = append(command.Env, "GEMINI_CLI_HOME="+r.path("home"), "GEMINI_CLI_TRUST_WORKSPACE=false", "GEMINI_CLI_NO_RELAUNCH=true",
		"GEMINI_CLI_SYSTEM_SETTINGS_PATH="+r.path("settings.json"))
	r.preface = r.instructions(ctx, "GEMINI.md", "AGENTS.md")
	settings := object{
		"security":    object{"auth": object{"selectedType": "gemini-api-key"}, "disableYoloMode": true, "folderTrust": object{"enabled": true}},
		"general":     object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy":     object{"usageStatisticsEnabled": false},
		"telemetry":   object{"enabled": false},
		"tools":       object{"useRipgrep": false, "discoveryCommand": "", "shell": object{"enableInteractiveShell": false}},
		"hooksConfig": object{"enabled": false},
		"advanced":    object{"ignoreLocalEnv": true},
	}
	return r.furnish(command, map[string]string{"policy.toml": geminiPolicy, "settings.json": string(exactjson.Encode(settings))}, "home")
}

// describeGemini finds a command in the title, and its folder in the words that go with it.
func describeGemini(_ context.Context, _ *run, c *toolCall) (harness.Call, bool) {
	if c.kind != sdk.ToolKindExecute {
		return harness.Call{}, false
	}
	input := object{"command": c.title}
	if folder, elsewhere := strings.CutPrefix(c.text(), "[in "); elsewhere {
		// The folder's end is in doubt if its name, or the model's description after it, has a bracket.
		if strings.Count(folder, "]") != 1 {
			return otherCall(c), true
		}
		input["cwd"], _, _ = strings.Cut(folder, "]")
	}
	c.input = exactjson.Encode(input)
	return harness.Call{}, false
}
