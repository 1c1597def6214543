// Package workspace defines what fills the folder that an agent works in.
package workspace

import (
	"context"
	"encoding/json"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Spec is a plan's settings for its kind of workspace.
type Spec struct {
	// Source says where the content comes from, and Ref which version of it.
	Source, Ref string
	// Token is the secret that the plan names for the source. It must not stay in the workspace.
	Token string
	// Options are the kind's own settings in the plan, as JSON.
	Options json.RawMessage
}

// Kind is a kind of workspace. Reins makes and removes the folder, as its lifecycle says. A kind reaches the folder
// only through a sandbox, so it works with every provider. Package workspacetest checks one.
type Kind interface {
	// Check refuses bad settings, and returns the hosts that Fill must reach. The agent does not get those hosts.
	Check(spec Spec) (hosts []string, err error)
	// Fill fills the sandbox's workspace, which is new and empty. The folder may be renamed afterwards.
	Fill(ctx context.Context, box sandbox.Sandbox, spec Spec) error
	// Verify refuses an existing folder that is not of this kind. It changes nothing.
	Verify(ctx context.Context, box sandbox.Sandbox, spec Spec) error
}

// Directory is a plain folder.
type Directory struct{}

// Check implements Kind.
func (Directory) Check(Spec) ([]string, error) { return nil, nil }

// Fill implements Kind. A new directory stays empty.
func (Directory) Fill(context.Context, sandbox.Sandbox, Spec) error { return nil }

// Verify implements Kind. Any folder will do.
func (Directory) Verify(context.Context, sandbox.Sandbox, Spec) error { return nil }
