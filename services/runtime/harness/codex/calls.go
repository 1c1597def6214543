package codex

import (
	"path/filepath"

	"github.com/kballard/go-shellquote"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// commandCall unwraps `SHELL -c SCRIPT`, which Codex sends as one quoted string. Any other form stays whole.
func commandCall(asked request) harness.Call {
	input := child.Shell{Command: asked.Command, Cwd: asked.Cwd}
	if words, err := shellquote.Split(asked.Command); err == nil && len(words) == 3 && words[1] == "-c" && filepath.IsAbs(words[0]) {
		input.Command = words[2]
		if words[0] != "/bin/bash" && words[0] != "/usr/bin/bash" {
			input.Shell = words[0]
		}
	}
	return child.ShellCall(input, asked.Reason)
}

func patchCall(patch item, reason string) harness.Call {
	var changes []child.Change
	for _, c := range patch.Changes {
		changes = append(changes, child.Change{Path: c.Path, Kind: c.Kind.Type, MoveTo: c.Kind.MovePath, Diff: c.Diff})
	}
	return child.PatchCall(changes, reason)
}
