package native

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// as returns the loop as a session's settings and a sub-agent's role change it.
func (l *loop) as(info harness.TurnInfo) *loop {
	if info.Cwd == "" && info.Model == "" && info.SystemPrompt == "" && len(info.Subagents) == 0 {
		return l
	}
	role := &loop{Options: l.Options, builtIn: l.builtIn}
	role.ModelName = cmp.Or(info.Model, l.ModelName)
	if depth := len(info.Subagents); depth > 0 {
		subagent := l.Plan.Subagents[info.Subagents[depth-1]]
		role.Instructions, role.ModelName = subagent.Instructions, cmp.Or(subagent.Model.Name, role.ModelName)
		if subagent.Model.Script != nil {
			role.Model = Scripted(subagent.Model.Script)
		}
	}
	role.Instructions = strings.TrimSpace(role.Instructions + "\n\n" + info.SystemPrompt)
	if info.Cwd != "" {
		role.builtIn = append(builtIn(inFolder{l.Sandbox, info.Cwd}), teamTools(l.Plan)...)
	}
	return role
}

// offered leaves out the tools that a sub-agent lacks. The engine refuses them in any case.
func (l *loop) offered(tools toolbox, info harness.TurnInfo) toolbox {
	if len(info.Subagents) == 0 {
		return tools
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool Tool) bool {
		_, lacks := l.Plan.WithoutTool(info.Subagents, tool.Name)
		return lacks || tool.Name == "handoff"
	})
}

// inFolder is a sandbox in which relative paths and commands start from a folder of the workspace.
type inFolder struct {
	sandbox.Sandbox
	folder string
}

func (f inFolder) path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Layout().Workspace, f.folder, path)
}

func (f inFolder) Start(ctx context.Context, command sandbox.Command) (sandbox.Process, error) {
	command.Dir = f.path(command.Dir)
	return f.Sandbox.Start(ctx, command)
}

func (f inFolder) ReadFile(ctx context.Context, path string, limit int64) ([]byte, error) {
	return f.Sandbox.ReadFile(ctx, f.path(path), limit)
}

func (f inFolder) WriteFile(ctx context.Context, path string, content []byte) error {
	return f.Sandbox.WriteFile(ctx, f.path(path), content)
}

func (f inFolder) ListFiles(ctx context.Context, path string) ([]sandbox.File, error) {
	return listFiles(ctx, f.Sandbox, f.path(path))
}
