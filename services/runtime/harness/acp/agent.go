package acp

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// agent is what Reins knows about one program.
type agent struct {
	name, program, install string
	// mode is set on every session, unless it is empty.
	mode string
	// prepare adds the settings under which the program asks before each call.
	prepare func(context.Context, *run, *sandbox.Command) error
	// describe names a call, if the program's way of showing it is its own.
	describe func(context.Context, *run, *toolCall) (harness.Call, bool)
	// asksEarly says that a request can come before the update that holds the call's arguments.
	asksEarly bool
	// dropsResults says that a cancel loses the results of the calls that came in the same reply.
	dropsResults bool
	// callsByCommand says that the program gets the MCP servers' tools as tools of its own, which are all that it has
	// of the kind "other". Its request does not show such a call, which therefore meets the gate on reaching Reins.
	callsByCommand bool
	// harmless is the title of a call that does nothing and does not ask.
	harmless string
}

func agentNamed(name string) (agent, bool) {
	known, found := map[string]agent{"claude": claude(), "gemini": gemini(), "opencode": opencode()}[name]
	return known, found
}

// Program returns the name of a known agent's program, and the command that installs the tested version.
func Program(agent string) (name, install string) {
	known, _ := agentNamed(agent)
	return known.program, known.install
}

// unknownAgent gets the model's address in the variables that the provider's own SDK reads, and its instructions
// with the prompt.
func unknownAgent(mode string) agent {
	return agent{name: "the ACP agent", mode: mode, prepare: func(ctx context.Context, r *run, command *sandbox.Command) error {
		command.Env = append(command.Env, r.modelVariables()...)
		r.preface, r.chooseModel = r.instructions(ctx), r.Model != ""
		return nil
	}}
}

// locate resolves the program, and opens its files to the sandbox. npm may put a package's dependencies anywhere
// in the outermost node_modules.
func (a agent) locate(args []string) (sandbox.Command, error) {
	if len(args) == 0 {
		args = []string{a.program}
	}
	program, err := exec.LookPath(args[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil && a.install != "" {
		return sandbox.Command{}, fmt.Errorf("cannot find %s: %w; install it with `%s`, or set harness.command", a.name, err, a.install)
	} else if err != nil {
		return sandbox.Command{}, fmt.Errorf("harness.command: %w", err)
	}
	const modules = string(filepath.Separator) + "node_modules" + string(filepath.Separator)
	files := program
	if above, _, found := strings.Cut(program, modules); found {
		files = above + modules
	}
	return sandbox.Command{Args: append([]string{program}, args[1:]...), Readable: []string{files}}, nil
}

func (r *run) modelVariables() []string {
	layout := r.Sandbox.Layout()
	switch r.provider {
	case "":
		return nil
	case "anthropic":
		return []string{"ANTHROPIC_BASE_URL=" + layout.ModelURL, "ANTHROPIC_API_KEY=" + r.ModelKey}
	case "gemini":
		return []string{"GOOGLE_GEMINI_BASE_URL=" + layout.ModelURL, "GEMINI_API_KEY=" + r.ModelKey}
	}
	return []string{"OPENAI_BASE_URL=" + layout.ModelURL, "OPENAI_API_KEY=" + r.ModelKey}
}

// instructions is what goes into the system prompt. files are the program's guides in the workspace.
func (r *run) instructions(ctx context.Context, files ...string) string {
	return child.HouseRules + "\n\n" + askingRules + "\n\n" + r.Guide(ctx, files...)
}

// furnish writes the conversation's settings, which the sandbox can read but not change, and makes the folders
// that it can write.
func (r *run) furnish(command *sandbox.Command, settings map[string]string, writable ...string) error {
	command.Readable = append(command.Readable, r.Home)
	for _, name := range writable {
		command.Writable = append(command.Writable, r.path(name))
		if err := os.MkdirAll(r.path(name), 0o700); err != nil {
			return err
		}
	}
	for name, content := range settings {
		if err := os.MkdirAll(filepath.Dir(r.path(name)), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(r.path(name), []byte(content), 0o700); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) path(name string) string { return filepath.Join(r.Home, filepath.FromSlash(name)) }

// switchOn sets variables to 1.
func switchOn(command *sandbox.Command, names ...string) {
	for _, name := range names {
		command.Env = append(command.Env, name+"=1")
	}
}
