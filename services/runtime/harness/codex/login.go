package codex

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

const loginFile = "auth.json"

// placeLogin links home to the agent's copy of the user's login, or removes both if the plan uses a key.
// Conversations share one copy because Codex rewrites it when it renews its tokens.
func placeLogin(options Options, home string, command *sandbox.Command) error {
	link, shared := filepath.Join(home, loginFile), filepath.Join(options.StateDir, loginFile)
	if err := os.RemoveAll(link); err != nil {
		return err
	}
	if !options.UseLogin {
		return os.RemoveAll(shared)
	}
	if err := copyLogin(shared); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("--use-login found no saved Codex login (%w); run `codex login` as the user that runs Reins", err)
	} else if err != nil {
		return fmt.Errorf("copy the Codex login: %w", err)
	}
	command.Writable = append(command.Writable, shared)
	return os.Symlink(shared, link)
}

// copyLogin leaves a copy alone that Codex has renewed since the user last logged in.
func copyLogin(to string) error {
	folder := os.Getenv("CODEX_HOME")
	if folder == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		folder = filepath.Join(home, ".codex")
	}
	from := filepath.Join(folder, loginFile)
	saved, err := os.Stat(from)
	if err != nil {
		return err
	}
	if copied, err := os.Stat(to); err == nil && copied.ModTime().After(saved.ModTime()) {
		return nil
	}
	login, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, login, 0o600)
}
