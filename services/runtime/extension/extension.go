// Package extension holds what a program that embeds Reins adds for plans to name.
package extension

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/workspace"
)

// Set registers extensions by name. Every name starts with "x-", so that none can clash with one of Reins's own.
// Every replica needs the same set.
type Set struct {
	Sandboxes  map[string]sandbox.Provider
	Workspaces map[string]workspace.Kind
	Harnesses  map[string]Harness
	Hooks      map[string]Hook
}

// Check refuses a name that no plan could use.
func (s Set) Check() error {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(s.Sandboxes)), slices.Sorted(maps.Keys(s.Workspaces)),
		slices.Sorted(maps.Keys(s.Harnesses)), slices.Sorted(maps.Keys(s.Hooks))) {
		if !plan.IsExtension(name) {
			return fmt.Errorf(`extension %q: its name must be "x-" and then lower-case letters, digits and dashes`, name)
		}
	}
	return nil
}

// Harness makes the harness of one started agent. It may be called again after a restart or a new plan.
type Harness func(HarnessSetup) (harness.Harness, error)

// HarnessSetup is what a harness is given.
type HarnessSetup struct {
	Sandbox sandbox.Sandbox
	// StateDir is a folder on Reins's machine that the harness may make. It lasts until the agent stops.
	StateDir     string
	Instructions string
	// Options are the harness's own settings in the plan, as JSON.
	Options json.RawMessage
}

// Hook is a lifecycle hook. It must return when ctx ends. box is nil after a start that made no sandbox.
type Hook func(ctx context.Context, box sandbox.Sandbox, in HookContext) (HookReply, error)

// HookContext is what a hook is told. A command gets it as JSON on its standard input.
type HookContext struct {
	// Hook is beforeStart, afterStart, beforeStop or afterStop, and Position counts its list from 1.
	Hook     string `json:"hook"`
	Position int    `json:"position"`
	Tenant   string `json:"tenant"`
	Agent    string `json:"agent"`
	// By is the principal that starts or stops the agent.
	By        string    `json:"by"`
	Harness   string    `json:"harness"`
	Sandbox   HookPlace `json:"sandbox"`
	Workspace HookPlace `json:"workspace"`
	// State is the object that the last hook to return one returned.
	State json.RawMessage `json:"state"`
	// Result is for after-hooks.
	Result *HookResult `json:"result,omitempty"`
}

// HookPlace describes a sandbox or a workspace.
type HookPlace struct {
	Kind      string `json:"kind"`
	Lifecycle string `json:"lifecycle"`
	Name      string `json:"name,omitempty"`
	Root      string `json:"root,omitempty"`
}

// HookResult says how a start or a stop went.
type HookResult struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

// HookReply is what a hook passes on. A command prints it as the last line of its output.
type HookReply struct {
	// State, if set, is a JSON object that replaces the state.
	State json.RawMessage `json:"state,omitempty"`
	// Watches run until the agent stops. One replaces an earlier one with its id.
	Watches []plan.Watch `json:"watches,omitempty"`
}
