package acp

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"path/filepath"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	sdk "github.com/coder/acp-go-sdk"
	"github.com/kballard/go-shellquote"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// askingRules gives every program a way to ask, through the one request that all of them make.
const askingRules = "To ask the user a question and wait for the answer, run this shell command, alone: " +
	"ask_user 'the question' 'an option' 'another option'. The options may be left out. " +
	"The command will show as rejected, and the answer comes as the next message."

// describe gives a call the name that it has in every harness. One that cannot be named for sure is shown as it came.
func (r *run) describe(ctx context.Context, c *toolCall) harness.Call {
	// Half a surrogate pair would be shown as U+FFFD, while the program keeps it and can match it against a file.
	if !child.Arguments(c.input).IsValid() || r.agent.asksEarly && !child.Arguments(c.announced).IsValid() {
		call := otherCall(c)
		call.Invalid = "the call's input must be valid Unicode, with no key twice"
		return call
	}
	if r.agent.describe != nil {
		if call, own := r.agent.describe(ctx, r, c); own {
			return call
		}
	}
	switch changes := r.changes(c, ""); {
	case c.kind == sdk.ToolKindExecute:
		return r.shellCall(c)
	case c.kind == sdk.ToolKindEdit && len(changes) > 0:
		return child.PatchCall(changes, "")
	case c.kind == sdk.ToolKindRead || c.kind == sdk.ToolKindSearch:
		return r.readCall(c)
	}
	return otherCall(c)
}

func otherCall(c *toolCall) harness.Call {
	tool := "acp:" + string(c.kind)
	// A plan's rule about commands or edits must not miss one because it was shown oddly.
	if usual, found := map[sdk.ToolKind]string{
		sdk.ToolKindExecute: "shell", sdk.ToolKindEdit: "apply_patch", sdk.ToolKindDelete: "apply_patch", sdk.ToolKindMove: "apply_patch",
	}[c.kind]; found {
		tool = usual
	}
	input := object{"title": c.title, "input": child.Arguments(c.input)}
	if text := c.text(); text != "" {
		input["details"] = text
	}
	return harness.Call{Tool: tool, Input: exactjson.Encode(input), Prompt: child.Quote(c.title)}
}

// readInput matches keys exactly, as the programs do. Otherwise a model could add "Command" beside "command", and
// have the one shown while the other runs.
func readInput(input jsontext.Value, into any) error {
	return json.Unmarshal(child.Arguments(input), into)
}

func (r *run) shellCall(c *toolCall) harness.Call {
	var input struct {
		Command     jsontext.Value `json:"command"`
		Cwd         string         `json:"cwd"`
		Workdir     string         `json:"workdir"`
		Description string         `json:"description"`
	}
	var command string
	var words []string
	if readInput(c.input, &input) == nil && json.Unmarshal(input.Command, &command) != nil && json.Unmarshal(input.Command, &words) == nil {
		command = shellquote.Join(words...)
	}
	if command == "" {
		return otherCall(c)
	}
	if words, err := shellquote.Split(command); err == nil && len(words) > 1 && words[0] == child.AskUser {
		question := child.Question{ID: "q1", Question: words[1]}
		for _, label := range words[2:] {
			question.Options = append(question.Options, child.Option{Label: label})
		}
		return child.QuestionCall([]child.Question{question})
	}
	return child.ShellCall(child.Shell{Command: command, Cwd: r.absolute(cmp.Or(input.Workdir, input.Cwd))}, input.Description)
}

// readCall is read-only if all the places that it names are in the workspace.
func (r *run) readCall(c *toolCall) harness.Call {
	var given struct {
		Path      string `json:"path"`
		Pattern   string `json:"pattern"`
		FilePath  string `json:"filePath"`
		SnakePath string `json:"file_path"`
	}
	// A program that gives no input has locations.
	if readInput(c.input, &given) != nil {
		call := otherCall(c)
		call.Invalid = "the call's input must be an object whose path and pattern are text"
		return call
	}
	places := []string{cmp.Or(given.FilePath, given.SnakePath, given.Path), given.SnakePath, given.Path}
	for _, location := range c.locations {
		places = append(places, location.Path)
		places[0] = cmp.Or(places[0], location.Path)
	}
	call := harness.Call{Tool: "read_file", Prompt: "Read: " + child.Quote(r.absolute(places[0])), ReadOnly: true}
	input := object{"path": r.absolute(places[0])}
	if c.kind == sdk.ToolKindSearch {
		call.Tool, call.Prompt, input["pattern"] = "search", "Search: "+child.Quote(c.title), cmp.Or(given.Pattern, c.title)
	}
	for _, place := range places {
		// The programs expand a leading tilde.
		call.ReadOnly = call.ReadOnly && r.InWorkspace(place) && !strings.HasPrefix(place, "~")
	}
	call.Input = exactjson.Encode(input)
	return call
}

// mcpCall finds the tool behind a name that the program made from a server's and a tool's.
func (r *run) mcpCall(ctx context.Context, name, separator string, arguments jsontext.Value) harness.Call {
	var calls []harness.Call
	for _, tool := range r.Tools {
		if name == tool.Server+separator+tool.Alias {
			calls = append(calls, r.MCPCall(ctx, &tool, arguments))
		}
	}
	if len(calls) != 1 {
		return harness.Call{Tool: "acp:other", Input: exactjson.Encode(object{"title": name}), Invalid: "the tool does not belong to exactly one of the plan's MCP servers"}
	}
	return calls[0]
}

// changes returns the call's diffs, of one path or of all.
func (r *run) changes(c *toolCall, path string) (changes []child.Change) {
	for _, part := range c.content {
		if diff := part.Diff; diff != nil && (path == "" || path == diff.Path) {
			changes = append(changes, r.change(diff.Path, diff.OldText, diff.NewText))
		}
	}
	return changes
}

func (r *run) change(path string, before *string, after string) child.Change {
	if before == nil || *before == "" {
		return child.Change{Path: r.absolute(path), Kind: "add", Diff: after}
	}
	_, hunks, _ := strings.Cut(udiff.Unified("old", "new", *before, after), "+++ new\n")
	return child.Change{Path: r.absolute(path), Kind: "update", Diff: hunks}
}

func (r *run) absolute(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~") {
		return path
	}
	return filepath.Join(r.Cwd, path)
}
