package codex

import (
	"bytes"
	"context"
	_ "embed" // for the config's template
	"errors"
	"os"
	"path/filepath"
	"strings"
	"text/template"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

//go:embed config.toml.tmpl
var configTemplate string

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

	config, err := renderConfig(options, r.Cwd, private)
	if err != nil {
		return err
	}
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

func renderConfig(options Options, cwd string, private []string) ([]byte, error) {
	layout := options.Sandbox.Layout()
	values := struct {
		UseLogin              bool
		ModelURL, KeyVariable string
		Private, Untrusted    []string
	}{UseLogin: options.UseLogin, ModelURL: layout.ModelURL, KeyVariable: keyVariable}
	for _, pair := range private {
		name, _, _ := strings.Cut(pair, "=")
		values.Private = append(values.Private, name)
	}
	for folder := cwd; ; folder = filepath.Dir(folder) {
		values.Untrusted = append(values.Untrusted, folder)
		if folder == filepath.Dir(folder) {
			break
		}
	}
	// A JSON string is also a TOML string.
	quote := func(text string) string { return string(exactjson.Encode(text)) }
	parsed, err := template.New("config").Funcs(template.FuncMap{"quote": quote}).Parse(configTemplate)
	if err != nil {
		return nil, err
	}
	var config bytes.Buffer
	err = parsed.Execute(&config, values)
	return config.Bytes(), err
}
