package sandbox

import (
	"context"
	"io/fs"
	"time"
)

// Lifecycle says who makes and who removes a sandbox or a workspace.
type Lifecycle string

// The lifecycles.
const (
	// Ephemeral is made at the agent's start and removed at its stop.
	Ephemeral Lifecycle = "ephemeral"
	// Durable is made if it is missing, and never removed.
	Durable Lifecycle = "durable"
	// Attached must exist, and is never removed.
	Attached Lifecycle = "attached"
)

// Provider makes sandboxes. Reins applies the lifecycles, so a provider only does as it is told.
// Package sandboxtest checks one.
type Provider interface {
	// Remote reports whether the sandbox's files are elsewhere than on Reins's machine. Reins then makes and removes
	// workspaces with sh, mkdir, mv and rm inside it.
	Remote() bool
	// Check refuses settings that the provider cannot enforce. It acts on nothing, and the spec has no Token yet.
	Check(spec Spec) error
	// Exists reports whether the named sandbox is there.
	Exists(ctx context.Context, spec Spec) (bool, error)
	// Create makes the named sandbox.
	Create(ctx context.Context, spec Spec) error
	// Open returns a handle on a sandbox that exists. Several may be open at once.
	Open(ctx context.Context, spec Spec) (Sandbox, error)
	// Delete removes the named sandbox. It succeeds if that is gone or half made, since it also follows a crash.
	Delete(ctx context.Context, spec Spec) error
}

// Starter is a Provider with work to do at each start of an agent, before its workspace is made.
type Starter interface {
	Start(ctx context.Context, spec Spec) error
}

// Lister is a Sandbox that can list the folders of its workspace.
type Lister interface {
	// ListFiles returns a folder's first entries whose names come after one, sorted by name.
	ListFiles(ctx context.Context, path, after string, most int) ([]File, error)
}

// File is an entry of a folder.
type File struct {
	Name     string
	Mode     fs.FileMode
	Size     int64
	Modified time.Time
}

// Watcher is a Sandbox that can watch the folders of its workspace.
type Watcher interface {
	// Watch reports Ready and then each change, one at a time, until ctx ends or the watch fails.
	Watch(ctx context.Context, path string, recursive bool, report func(Change)) error
}

// Change is one report of a watch.
type Change struct {
	Type ChangeType
	// Path starts from the workspace, and has forward slashes.
	Path string
}

// ChangeType says what happened to a path.
type ChangeType string

// What a watch reports. A rename is Removed and Created.
const (
	Ready       ChangeType = "ready"
	Created     ChangeType = "create"
	Written     ChangeType = "write"
	Removed     ChangeType = "remove"
	ModeChanged ChangeType = "chmod"
	// Overflowed says that changes were lost.
	Overflowed ChangeType = "overflow"
)

// Checkpointer is a Sandbox that can save its workspace and go back to what it saved.
type Checkpointer interface {
	Checkpoint(ctx context.Context, comment string) (Checkpoint, error)
	// Checkpoints lists them, oldest first.
	Checkpoints(ctx context.Context) ([]Checkpoint, error)
	// Restore fails with fs.ErrNotExist, and changes nothing, if there is no such checkpoint.
	Restore(ctx context.Context, id string) error
	// DeleteCheckpoint fails likewise.
	DeleteCheckpoint(ctx context.Context, id string) error
}

// Checkpoint is a saved state.
type Checkpoint struct {
	ID      string
	Comment string
	Created time.Time
}
