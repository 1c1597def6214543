package child

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// HouseRules is for the model's system prompt.
const HouseRules = `You run under Reins, where a person approves your commands, edits and MCP calls. ` +
	`Commands have no terminal and no input, and every process that you start is stopped when your turn ends, ` +
	`so wait for what you need. Asking for escalated permissions changes nothing.`

const maxGuide = 256 << 10

// Conversations returns the folder that has a folder for each conversation, under its name.
func Conversations(stateDir string) string { return filepath.Join(stateDir, "conversations") }

// applySettings lays the session's settings over the plan's.
func (r *Run) applySettings() error {
	r.Model = cmp.Or(r.Info.Model, r.Model)
	r.Home = filepath.Join(Conversations(r.StateDir), r.Info.Conversation)
	var err error
	r.Cwd, err = filepath.EvalSymlinks(filepath.Join(r.Sandbox.Layout().Workspace, r.Info.Cwd))
	if info, unknown := os.Stat(r.Cwd); err != nil || unknown != nil || !info.IsDir() || !r.InWorkspace(r.Cwd) {
		return fmt.Errorf("the session's cwd %q is not a folder in the workspace", r.Info.Cwd)
	}
	return os.MkdirAll(r.Home, 0o700)
}

// InWorkspace reports whether a path, which may be relative to Cwd, leads to a place in the workspace.
func (r *Run) InWorkspace(path string) bool {
	if !filepath.IsAbs(path) {
		// Join would cancel a ".." against a link before it.
		path = r.Cwd + string(filepath.Separator) + path
	}
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved, err = filepath.Clean(path), nil
	}
	relative, unrelated := filepath.Rel(r.Sandbox.Layout().Workspace, resolved)
	return err == nil && unrelated == nil && filepath.IsLocal(relative)
}

// Guide joins the plan's instructions, the session's, and the named files at the workspace's root, which a program
// skips when it does not trust the folder.
func (r *Run) Guide(ctx context.Context, files ...string) string {
	parts := []string{r.Instructions, r.Info.SystemPrompt}
	for _, name := range files {
		content, err := r.Sandbox.ReadFile(ctx, name, maxGuide)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			content = fmt.Appendf(nil, "The workspace's %s could not be included here: %v", name, err)
		}
		parts = append(parts, string(content))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// secrets masks all that the program was given and that a reader of raw events was not.
func (r *Run) secrets() *strings.Replacer {
	var pairs []string
	for _, value := range []string{r.ModelKey, r.mcp.url} {
		if value != "" {
			pairs = append(pairs, value, "[secret]")
		}
	}
	return strings.NewReplacer(pairs...)
}
