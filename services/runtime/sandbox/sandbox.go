// Package sandbox defines the place where an agent's commands run and its files live.
package sandbox

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// Spec says what one agent's sandbox may touch.
type Spec struct {
	// Name is the plan's name for the sandbox. For an ephemeral one, Reins makes a name that no other has.
	Name      string
	Lifecycle Lifecycle
	// Options are the provider's own settings in the plan, as JSON.
	Options json.RawMessage
	// BaseURL is the provider's service, and Token the secret that the plan names for it, which must not enter the sandbox.
	BaseURL, Token string
	// KeptDir is a folder for what lasts as long as the sandbox does. It is StateDir if empty.
	KeptDir string
	// Furnishing says that Reins is filling a new workspace, where no agent has been.
	Furnishing bool
	// Workspace is the existing folder that the agent works in. For a remote provider it is a path in the
	// sandbox, which starts from the home folder there if it is relative.
	Workspace string
	// StateDir is a folder that belongs to this sandbox alone and outlives restarts of Reins.
	// It may lie inside a Hidden folder, and so may Workspace.
	StateDir string
	// Hidden lists what stays unreadable wherever it lies: the data folder, saved logins.
	Hidden []string
	// AllowHosts are the hosts that the proxy lets commands reach.
	AllowHosts []string
	// Model is the provider that the proxy reaches on a child harness's behalf, if any.
	Model *Model
	// Unconfined is the plan's "isolation: none". The environment is still scrubbed.
	Unconfined bool
}

// Model is a provider's endpoint and the key that never enters the sandbox.
type Model struct {
	// Provider is openai, openai-chat, anthropic or gemini.
	Provider string
	BaseURL  string
	Key      string
}

// Layout is the sandbox as a process inside sees it.
type Layout struct {
	Workspace string
	// Home and Temp are the agent's own, and writable.
	Home string
	Temp string
	// ModelURL stands in for Model.BaseURL, and ModelKeys gives what stands in for its key. Both are empty without a Model.
	ModelURL  string
	ModelKeys ModelKeys
	// Host is nil if the sandbox has no way back to Reins.
	Host Host
}

// Host lets a child harness call Reins over HTTP.
type Host interface {
	// Serve puts a handler under a URL that no one can guess, until stop is called. The handler sees the path below it.
	Serve(handler http.Handler) (url string, stop func(), err error)
}

// ModelKeys makes up the keys with which a child harness calls its model.
type ModelKeys interface {
	// Issue returns a key whose requests the meter, which is the running turn, admits and counts. Revoke makes the key
	// useless, cuts off its requests, and returns once they are counted.
	Issue(meter harness.Meter) (key string, revoke func())
}

// Command is a process to start inside the sandbox.
type Command struct {
	Args []string
	// Dir defaults to the workspace.
	Dir string
	// Env holds NAME=value pairs to add to the scrubbed environment.
	Env []string
	// Readable and Writable open further paths to this process and its children. They may lie inside a
	// Hidden folder. A Readable path inside the workspace, Home, Temp or a Writable path stays writable.
	Readable []string
	Writable []string

	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
}

// Process is a started Command and everything that it starts.
type Process interface {
	// Wait returns the exit code once the command and all its descendants are gone.
	Wait() (int, error)
	// Kill ends the command and all its descendants.
	Kill()
}

// NoticeKind says what a Notice is about.
type NoticeKind string

// What a sandbox reports.
const (
	// HostBlocked is a connection that the proxy refused. The subject is the host.
	HostBlocked NoticeKind = "host_blocked"
	// ProtectedFileChanged is a change to a file that would later run on the host. The subject is its path.
	ProtectedFileChanged NoticeKind = "protected_file_changed"
	// MCPUnavailable is an MCP server that is not required and did not start. The subject is its name.
	MCPUnavailable NoticeKind = "mcp_unavailable"
)

// Notice is something that happened in the sandbox and that a person should hear of.
type Notice struct {
	Kind    NoticeKind
	Subject string
	Message string
}

// Sandbox is safe for concurrent use.
type Sandbox interface {
	Layout() Layout
	// Start runs a command. It is killed when ctx ends, when the sandbox closes, and when Reins dies.
	Start(ctx context.Context, command Command) (Process, error)
	// ReadFile reads a regular file in the workspace, and refuses one larger than limit bytes.
	ReadFile(ctx context.Context, path string, limit int64) ([]byte, error)
	// WriteFile writes a file in the workspace, making its folders.
	WriteFile(ctx context.Context, path string, content []byte) error
	// Notices returns what has happened since the last call. It is cheap when no command has run.
	Notices() []Notice
	// Close ends every process and keeps every file.
	Close() error
}
