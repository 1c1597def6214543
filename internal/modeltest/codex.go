package modeltest

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Plays scripts a model for Codex. Each prompt has its list of moves: the model makes one move a reply, and
// then says "done". Like a real model, it waits for a script that is still running, and makes a move again
// when Reins says that its call is approved but has not run.
func Plays(plays map[string][]Script) Script {
	stillRunning := regexp.MustCompile(`^Script running with cell ID (\S+)`)
	return func(r Request) []Item {
		var moves []Script
		next, cell := 0, ""
		for _, item := range r.Input {
			text := item.Text()
			switch play, isPrompt := plays[text]; {
			case item.Role == "user" && isPrompt:
				moves, next, cell = play, 0, ""
			case item.Role == "user" && strings.Contains(text, "is approved but has not run"):
				next = max(0, next-1)
			case item.IsCall():
				_, _ = fmt.Sscanf(item.CallID, "move%d_", &next) // a wait has no number
			case item.IsOutput():
				if cell = ""; stillRunning.MatchString(text) {
					cell = stillRunning.FindStringSubmatch(text)[1]
				}
			}
		}
		switch {
		case cell != "":
			return []Item{Call("wait", map[string]string{"cell_id": cell})}
		case next >= len(moves):
			return []Item{Say("done")}
		}
		reply := moves[next](r)
		for i, item := range reply {
			if item.IsCall() {
				reply[i].CallID = fmt.Sprintf("move%d_%s", next+1, rand.Text())
			}
		}
		return reply
	}
}

// Reply is a move that is the same for every model.
func Reply(items ...Item) Script {
	return func(Request) []Item { return slices.Clone(items) }
}

// Use is a move that calls one of Codex's tools in the way that the request's model has to: directly, or
// from JavaScript.
func Use(name string, arguments any) Script {
	return func(r Request) []Item {
		if !slices.Contains(r.Offered(), "exec") {
			return []Item{Call(name, arguments)}
		}
		return []Item{Custom("exec", fmt.Sprintf("text(await tools.%s(%s))", strings.ReplaceAll(name, ".", "__"), mustJSON(arguments)))}
	}
}

// Shell is a move that runs a command, and waits for it as long as Codex allows.
func Shell(command string) Script {
	return Use("exec_command", map[string]any{"cmd": command, "yield_time_ms": 30_000})
}

// Patch is a move that edits files. body is what goes between "Begin Patch" and "End Patch".
func Patch(body string) Script {
	patch := "*** Begin Patch\n" + body + "\n*** End Patch"
	return func(r Request) []Item {
		switch offered := r.Offered(); {
		case slices.Contains(offered, "exec"):
			return Use("apply_patch", patch)(r)
		case slices.Contains(offered, "apply_patch"):
			return []Item{Custom("apply_patch", patch)}
		}
		return Shell("apply_patch <<'EOF'\n" + patch + "\nEOF")(r)
	}
}
