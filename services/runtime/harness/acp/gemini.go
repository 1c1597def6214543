package acp

import (
	"context"
	_ "embed" // for the command behind MCP tools
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/kballard/go-shellquote"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/rmtree"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// geminiPolicy is in the administrator's tier, which outranks every other.
const geminiPolicy = `[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = %s
# Without a pattern, it allows the commands that it thinks are safe.
argsPattern = "."
decision = "ask_user"
priority = 999
`

const geminiToolPrefix = "discovered_tool_"

//go:embed gemini_tools.mjs
var geminiTools string

func gemini() agent {
	return agent{
		name: "Gemini CLI", program: "gemini", install: "npm install -g @google/gemini-cli@0.72.0",
		mode: "default", prepare: prepareGemini, describe: describeGemini, dropsResults: true, callsByCommand: true,
	}
}

func prepareGemini(ctx context.Context, r *run, command *sandbox.Command) error {
	command.Args = append(command.Args, "--acp", "--admin-policy", r.path("policy.toml"))
	if r.Model != "" {
		command.Args = append(command.Args, "--model="+r.Model)
	}
	command.Env = append(command.Env, r.modelVariables()...)
	// In a folder that it does not trust, it reads no settings, hooks, policies or .env.
	command.Env = append(command.Env, "GEMINI_CLI_HOME="+r.path("home"), "GEMINI_CLI_TRUST_WORKSPACE=false", "GEMINI_CLI_NO_RELAUNCH=true")
	r.preface = r.instructions(ctx, "GEMINI.md", "AGENTS.md")
	tools := object{"useRipgrep": false, "discoveryCommand": "", "shell": object{"enableInteractiveShell": false}}
	asking := []string{"run_shell_command", "write_file", "replace", "read_file", "list_directory", "glob", "grep_search"}
	files := map[string]string{}
	// It connects to no MCP server in a folder that it does not trust, but it does take tools from a command.
	if len(r.Tools) > 0 {
		var declarations []object
		for _, tool := range r.Tools {
			name := harness.Alias(tool.Name, harness.LongestName-len(geminiToolPrefix))
			asking, declarations = append(asking, geminiToolPrefix+name), append(declarations, object{
				"name": name, "description": tool.Description, "parametersJsonSchema": tool.Schema, "url": tool.URL, "alias": tool.Alias,
			})
		}
		files["tools.mjs"], files["tools.json"] = geminiTools, string(exactjson.Encode(declarations))
		tools["discoveryCommand"], tools["callCommand"] = shellquote.Join(r.path("tools.mjs")), r.path("tools.mjs")
	}
	settings := object{
		"security":    object{"auth": object{"selectedType": "gemini-api-key"}, "disableYoloMode": true, "folderTrust": object{"enabled": true}},
		"general":     object{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
		"privacy":     object{"usageStatisticsEnabled": false},
		"telemetry":   object{"enabled": false},
		"tools":       tools,
		"hooksConfig": object{"enabled": false},
		"advanced":    object{"ignoreLocalEnv": true},
	}
	// It skips a system's settings unless root owns every folder above them, so these are the user's.
	files["policy.toml"], files["home/.gemini/settings.json"] = fmt.Sprintf(geminiPolicy, exactjson.Encode(asking)), string(exactjson.Encode(settings))
	// Commands can write there, so only the history lasts from one process to the next.
	if err := keepOnly(r.path("home"), ".gemini"); err != nil {
		return err
	} else if err := keepOnly(r.path("home/.gemini"), "tmp", "history", "projects.json"); err != nil {
		return err
	}
	return r.furnish(command, files, "home")
}

// keepOnly empties a folder of all but the named entries, and of every link.
func keepOnly(folder string, names ...string) error {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if !slices.Contains(names, entry.Name()) || entry.Type()&fs.ModeSymlink != 0 {
			err = errors.Join(err, rmtree.Remove(filepath.Join(folder, entry.Name())))
		}
	}
	return err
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
