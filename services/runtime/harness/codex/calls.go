package codex

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
)

type commandInput struct {
	Command string `json:"command"`
	Cwd     string `json:"cwd"`
	// Shell is left out when it is the system's bash.
	Shell string `json:"shell,omitempty"`
}

// commandCall unwraps `SHELL -c SCRIPT`, which Codex sends as one quoted string. Any other form stays whole.
func commandCall(asked request) harness.Call {
	input := commandInput{Command: asked.Command, Cwd: asked.Cwd}
	if words, err := shellquote.Split(asked.Command); err == nil && len(words) == 3 && words[1] == "-c" && filepath.IsAbs(words[0]) {
		input.Command = words[2]
		if words[0] != "/bin/bash" && words[0] != "/usr/bin/bash" {
			input.Shell = words[0]
		}
	}
	return harness.Call{Tool: "shell", Input: exactjson.Encode(input), Prompt: prompt("Run: "+input.Command, asked.Reason)}
}

type change struct {
	Path string `json:"path"`
	// Kind is add, update or delete. Only an update has a unified diff: the others have the file's content.
	Kind   string `json:"kind"`
	MoveTo string `json:"moveTo,omitempty"`
	Diff   string `json:"diff"`
}

func patchCall(patch item, reason string) harness.Call {
	var changes []change
	for _, c := range patch.Changes {
		changes = append(changes, change{Path: c.Path, Kind: c.Kind.Type, MoveTo: c.Kind.MovePath, Diff: c.Diff})
	}
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.Path, b.Path) })
	var summary []string
	for _, c := range changes {
		line := c.Kind + " " + c.Path
		if c.MoveTo != "" {
			line += " and move it to " + c.MoveTo
		}
		summary = append(summary, line)
	}
	return harness.Call{
		Tool:   "apply_patch",
		Input:  exactjson.Encode(object{"changes": changes}),
		Prompt: prompt("Change files: "+strings.Join(summary, ", "), reason),
	}
}

func mcpCall(tool item) harness.Call {
	return harness.Call{
		Tool:   "mcp:" + tool.Server + ":" + tool.Tool,
		Input:  arguments(tool.Arguments),
		Prompt: fmt.Sprintf("Call the tool %s of the MCP server %s", tool.Tool, tool.Server),
	}
}

func arguments(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return json.RawMessage("{}")
	}
	return raw
}

func prompt(action, reason string) string {
	action = clipTo(action, maxQuote)
	if reason == "" {
		return action
	}
	return action + "\nReason given: " + clipTo(reason, maxQuote)
}

// bounded refuses a call that is too large to show, since an input cannot be cut.
func bounded(call harness.Call) harness.Call {
	if len(call.Input) <= limits.Input {
		return call
	}
	return harness.Call{
		Tool:    call.Tool,
		Input:   exactjson.Encode(object{"cut": clipTo(string(call.Input), maxQuote)}),
		Invalid: fmt.Sprintf("the call is %d bytes, and a person can be asked about at most %d; split it up", len(call.Input), limits.Input),
	}
}
