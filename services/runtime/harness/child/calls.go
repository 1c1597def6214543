package child

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// MaxOutput bounds a message or a tool's output.
const MaxOutput = 256 << 10

const maxQuote = 4 << 10

type object = map[string]any

// Shell is the input of a command.
type Shell struct {
	Command string `json:"command"`
	Cwd     string `json:"cwd"`
	// Shell is left out when it is the system's bash.
	Shell string `json:"shell,omitempty"`
}

// ShellCall asks to run a command. reason is the model's, if it gave one.
func ShellCall(input Shell, reason string) harness.Call {
	return harness.Call{Tool: "shell", Input: exactjson.Encode(input), Prompt: prompt("Run: "+input.Command, reason)}
}

// Change is what an edit does to one file.
type Change struct {
	Path string `json:"path"`
	// Kind is add, update or delete. Only an update has a unified diff: the others have the file's content.
	Kind   string `json:"kind"`
	MoveTo string `json:"moveTo,omitempty"`
	Diff   string `json:"diff"`
}

// PatchCall asks to change files.
func PatchCall(changes []Change, reason string) harness.Call {
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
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

// Arguments makes absent arguments an empty object.
func Arguments(raw json.RawMessage) json.RawMessage {
	if len(raw) == 0 || string(raw) == "null" {
		return json.RawMessage("{}")
	}
	return raw
}

func prompt(action, reason string) string {
	if reason == "" {
		return Quote(action)
	}
	return Quote(action) + "\nReason given: " + Quote(reason)
}

// refuseIfTooLarge refuses a call that is too large to show, since an input cannot be cut.
func refuseIfTooLarge(call harness.Call) harness.Call {
	if len(call.Input) <= limits.Input {
		return call
	}
	return harness.Call{
		Tool:    call.Tool,
		Input:   exactjson.Encode(object{"cut": Quote(string(call.Input))}),
		Invalid: fmt.Sprintf("the call is %d bytes, and a person can be asked about at most %d; split it up", len(call.Input), limits.Input),
	}
}

// Clip keeps the two ends of a message or of a tool's output, and says what it left out.
func Clip(text string) string { return clipTo(text, MaxOutput) }

// Quote is Clip for an agent's text inside a prompt or an error.
func Quote(text string) string { return clipTo(text, maxQuote) }

func clipTo(text string, limit int) string {
	output := harness.NewOutput(limit)
	_, _ = output.Write([]byte(text))
	return strings.ToValidUTF8(output.String(), "\uFFFD")
}
