package acp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed" // for the shell tool
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

//go:embed opencode_bash.js
var opencodeBash string

func opencode() agent {
	return agent{
		name: "opencode", program: "opencode", install: "npm install -g opencode-ai@1.19.6",
		prepare: prepareOpencode, describe: describeOpencode, asksEarly: true, harmless: "invalid",
	}
}

func prepareOpencode(ctx context.Context, r *run, command *sandbox.Command) error {
	if err := refusePlugins(ctx, r); err != nil {
		return err
	}
	command.Args = append(command.Args, "acp", "--pure")
	r.chooseModel, r.modelPrefix = true, "reins/"
	command.Env = append(command.Env,
		"XDG_CONFIG_HOME="+r.path("config"), "XDG_DATA_HOME="+r.path("data"), "XDG_STATE_HOME="+r.path("data"),
		// This is where it looks for ~/.opencode, which an agent must not be able to make.
		"OPENCODE_TEST_HOME="+r.Home,
		// It serves itself over HTTP, which other users of the machine must not be able to use.
		"OPENCODE_SERVER_PASSWORD="+rand.Text(),
		// Settings that come last, and so outrank any that it finds.
		"OPENCODE_CONFIG_CONTENT="+string(exactjson.Encode(opencodeConfig(r))),
	)
	switchOn(command, "OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_DISABLE_CLAUDE_CODE", "OPENCODE_DISABLE_EXTERNAL_SKILLS",
		"OPENCODE_DISABLE_AUTOUPDATE", "OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD")
	return r.furnish(command, map[string]string{
		"config/opencode/AGENTS.md":     r.instructions(ctx, "AGENTS.md"),
		"config/opencode/.gitignore":    "",
		"config/opencode/tools/bash.js": opencodeBash,
	}, "data")
}

// refusePlugins is needed because opencode runs a folder's plugins whatever its settings say.
func refusePlugins(ctx context.Context, r *run) error {
	const advice = "opencode would run the plugins in %s without asking; remove them, or use another harness"
	for folder := r.Cwd; r.InWorkspace(folder); folder = filepath.Dir(folder) {
		for _, name := range []string{".opencode/plugin", ".opencode/plugins"} {
			if _, err := os.Lstat(filepath.Join(folder, name)); err == nil {
				return fmt.Errorf(advice, filepath.Join(folder, name))
			}
		}
		for _, name := range []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"} {
			path := filepath.Join(folder, name)
			settings, err := r.Sandbox.ReadFile(ctx, path, limits.Plan)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("look for opencode's plugins: %w", err)
			}
			// An escape could spell the key.
			if bytes.Contains(settings, []byte("plugin")) || bytes.Contains(settings, []byte(`\u`)) {
				return fmt.Errorf(advice, path)
			}
		}
	}
	return nil
}

func opencodeConfig(r *run) object {
	layout := r.Sandbox.Layout()
	library, url := "@ai-sdk/openai", layout.ModelURL
	switch r.provider {
	case "anthropic":
		library, url = "@ai-sdk/anthropic", url+"/v1"
	case "openai-chat":
		library = "@ai-sdk/openai-compatible"
	}
	// The last rule that matches decides, and "*" sorts first. The two that are allowed are second questions about
	// a call that asks anyway.
	permission := object{"*": "deny", "external_directory": "allow", "doom_loop": "allow"}
	for _, tool := range []string{"bash", "edit", "read", "glob", "grep"} {
		permission[tool] = "ask"
	}
	for server := range r.Servers() {
		permission[server+"_*"] = "ask"
	}
	return object{
		"permission": permission, "model": "reins/" + r.Model, "enabled_providers": []string{"reins"},
		"provider": object{"reins": object{
			"npm": library, "options": object{"baseURL": url, "apiKey": r.ModelKey}, "models": object{r.Model: object{}},
		}},
		"experimental": object{"mcp_timeout": child.Patience.Milliseconds()},
		"autoupdate":   false, "share": "disabled", "agent": object{"title": object{"disable": true}},
		// These run the workspace's own programs, or git's filters, unasked.
		"formatter": false, "lsp": false, "snapshot": false,
	}
}

// describeOpencode takes a call's arguments from its update, since the request holds only some facts about them.
func describeOpencode(ctx context.Context, r *run, c *toolCall) (harness.Call, bool) {
	var edit struct {
		Files []struct {
			FilePath string `json:"filePath"`
			MovePath string `json:"movePath"`
			Type     string `json:"type"`
		} `json:"files"`
	}
	asked := c.input
	c.input = c.announced
	switch {
	case c.kind == sdk.ToolKindOther:
		return r.mcpCall(ctx, c.title, "_", c.input), true
	case c.kind != sdk.ToolKindEdit || readInput(asked, &edit) != nil:
		return harness.Call{}, false
	}
	// The diffs in the content do not say what is moved or deleted.
	var changes []child.Change
	for _, file := range edit.Files {
		found := r.changes(c, cmp.Or(file.MovePath, file.FilePath))
		if len(found) != 1 {
			return otherCall(c), true
		}
		change := found[0]
		change.Path, change.MoveTo = file.FilePath, file.MovePath
		if file.Type == "delete" {
			content, _ := r.Sandbox.ReadFile(ctx, file.FilePath, limits.Input) // The path is what matters.
			change.Kind, change.Diff = "delete", string(content)
		}
		changes = append(changes, change)
	}
	return child.PatchCall(changes, ""), len(changes) > 0
}
