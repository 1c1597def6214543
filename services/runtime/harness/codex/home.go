package codex

import (
	"context"
	_ "embed" // for the fixed config
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

//go:embed config.toml
var fixedConfig string

const keyVariable = "REINS_MODEL_KEY"

// prepareHome writes a conversation's CODEX_HOME and opens it to command. The folder itself is read-only
// in the sandbox, so that no config or rules can be added; only the places for history are writable.
func (r *run) prepareHome(ctx context.Context, options Options, command *sandbox.Command) error {
	layout := options.Sandbox.Layout()
	if !options.UseLogin && layout.ModelURL == "" {
		return errors.New("there is no model key for Codex: set OPENAI_API_KEY for the server, or pass --use-login to use your saved Codex login")
	}
	home := r.Home
	if err := dropMovedIndex(home); err != nil {
		return err
	}
	for _, name := range []string{"sessions", "thread-writer-locks", "sqlite"} {
		folder := filepath.Join(home, name)
		if err := os.MkdirAll(folder, 0o700); err != nil {
			return err
		}
		command.Writable = append(command.Writable, folder)
	}
	command.Readable = append(command.Readable, home)
	command.Writable = append(command.Writable, filepath.Join(home, "installation_id"))

	// These are for Codex alone, and are kept from its commands.
	private := []string{
		"CODEX_HOME=" + home,
		"CODEX_SQLITE_HOME=" + filepath.Join(home, "sqlite"),
		keyVariable + "=" + r.ModelKey,
		// Codex runs `git status` unasked, and that runs the repository's filters. This makes its git fail.
		"GIT_CONFIG_PARAMETERS=off",
	}
	command.Env = append(command.Env, private...)

	config := renderConfig(options, r.Cwd, private)
	// Unlike a thread's developer instructions, AGENTS.md is read again when a thread is resumed.
	for name, content := range map[string][]byte{"config.toml": config, "AGENTS.md": []byte(r.Guide(ctx, "AGENTS.md")), "installation_id": nil} {
		if err := os.WriteFile(filepath.Join(home, name), content, 0o644); err != nil {
			return err
		}
	}
	return placeLogin(options, home, command)
}

// dropMovedIndex removes Codex's index of its history if the data folder has moved, since the index holds full paths.
// Codex makes it again from the sessions folder.
func dropMovedIndex(home string) error {
	note := filepath.Join(home, "indexed-at")
	if at, _ := os.ReadFile(note); string(at) == home {
		return nil
	}
	if err := errors.Join(os.RemoveAll(filepath.Join(home, "sqlite")), os.MkdirAll(home, 0o700)); err != nil {
		return err
	}
	return os.WriteFile(note, []byte(home), 0o644)
}

// renderConfig completes the fixed config. A JSON string, or a list of them, is the same in TOML.
func renderConfig(options Options, cwd string, private []string) []byte {
	var names []string
	for _, pair := range private {
		name, _, _ := strings.Cut(pair, "=")
		names = append(names, name)
	}
	config := fmt.Appendf(nil, "%s\n[shell_environment_policy]\nexclude = %s\n", fixedConfig, exactjson.Encode(names))

	// One id serves a key and a login, since a thread cannot be resumed under another provider.
	config = append(config, "\n[model_providers.reins]\nwire_api = 'responses'\n"...)
	if options.UseLogin {
		config = append(config, "name = 'OpenAI'\nrequires_openai_auth = true\n"...)
	} else {
		config = fmt.Appendf(config, "name = 'Reins'\nbase_url = %s\nenv_key = '%s'\n", exactjson.Encode(options.Sandbox.Layout().ModelURL), keyVariable)
	}

	// Codex loads config, rules, hooks and MCP servers from a folder unless it is marked untrusted.
	for folder := cwd; ; folder = filepath.Dir(folder) {
		config = fmt.Appendf(config, "\n[projects.%s]\ntrust_level = 'untrusted'\n", exactjson.Encode(folder))
		if folder == filepath.Dir(folder) {
			return config
		}
	}
}
