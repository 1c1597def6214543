// Package site makes, opens and removes the sandbox and the workspace of one start of an agent.
// It is the one place that knows what the lifecycles mean.
package site

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/extension"
	"github.com/reins-dev/reins/services/runtime/plan"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/local"
	"github.com/reins-dev/reins/services/runtime/sandbox/sprite"
	"github.com/reins-dev/reins/services/runtime/workspace"
)

// Host is what all the sites of one replica share.
type Host struct {
	// Starts holds a folder for each start, and Kept the durable folders that Reins chose.
	Starts, Kept string
	Hidden       []string
	Extensions   extension.Set
}

// Site is one start of an agent, under one of its plans.
type Site struct {
	Host   `json:"-"`
	ID     string
	Tenant string
	Plan   *plan.Plan
}

// Folder belongs to this start, and goes at its stop.
func (s Site) Folder() string { return filepath.Join(s.Starts, s.ID) }

func (s Site) provider() sandbox.Provider {
	switch name := s.Plan.Sandbox.Provider; name {
	case plan.Local:
		return local.Provider{}
	case plan.Sprite:
		return sprite.Provider{}
	default:
		return s.Extensions.Sandboxes[name]
	}
}

func (s Site) kind() workspace.Kind {
	switch name := s.Plan.Workspace.Kind; name {
	case plan.Directory:
		return workspace.Directory{}
	case plan.Git:
		return workspace.Git{}
	default:
		return s.Extensions.Workspaces[name]
	}
}

// Check refuses a plan that its provider, its kind of workspace and its harness cannot keep together.
func (s Site) Check() error {
	p := s.Plan
	if p.Harness.Kind == plan.External {
		return nil
	}
	for field, name := range p.Extensions() {
		if !s.registered(field, name) {
			return fault.Field(field, "this server has no extension %q; a program that embeds Reins must register it", name)
		}
	}
	if _, err := s.kind().Check(s.content()); err != nil {
		return fault.Field("workspace", "%v", err)
	}
	if err := s.provider().Check(s.describe()); err != nil {
		return fault.Field("sandbox", "%v", err)
	}
	const cannot = "cannot be used in a remote sandbox, which the secret would have to enter"
	switch {
	case !s.provider().Remote():
	case p.Harness.Kind != plan.Native && p.Harness.Kind != plan.None && !plan.IsExtension(p.Harness.Kind):
		return fault.Field("harness.kind", "%s needs its model's key or login, and so %s; use the native harness", p.Harness.Kind, cannot)
	case p.Workspace.TokenEnv != "":
		return fault.Field("workspace.tokenEnv", cannot)
	case p.Workspace.Shared:
		return fault.Field("workspace.shared", "has no effect with a remote sandbox")
	case p.Sandbox.Lifecycle == sandbox.Ephemeral && p.Workspace.Lifecycle != sandbox.Ephemeral:
		return fault.Field("workspace.lifecycle", "cannot be %s inside an ephemeral remote sandbox, which takes its files with it", p.Workspace.Lifecycle)
	}
	return nil
}

func (s Site) registered(field, name string) bool {
	switch field {
	case "sandbox.provider":
		return s.provider() != nil
	case "workspace.kind":
		return s.kind() != nil
	case "harness.kind":
		return s.Extensions.Harnesses[name] != nil
	}
	return s.Extensions.Hooks[name] != nil
}

// Keeps reports whether this replica's disk keeps files for the agent's later starts.
func (s Site) Keeps() bool {
	p := s.Plan
	return !p.Plain() && (s.provider() == nil || !s.provider().Remote()) &&
		(p.Sandbox.Lifecycle != sandbox.Ephemeral || p.Workspace.Lifecycle == sandbox.Durable && !p.Workspace.Shared)
}

// Attached reports whether a restore would replace files that are not Reins's own.
func (s Site) Attached() bool {
	return s.Plan.Workspace.Lifecycle == sandbox.Attached || s.provider().Remote() && s.Plan.Sandbox.Lifecycle == sandbox.Attached
}

// keptName tells tenants apart, and names that differ only in their letters' case.
func (s Site) keptName(name string) string {
	hash := sha256.Sum256([]byte(s.Tenant + "\x00" + name))
	return fmt.Sprintf("%.40s-%x", name, hash[:8])
}

// describe returns the spec without its secret.
func (s Site) describe() sandbox.Spec {
	p := s.Plan
	spec := sandbox.Spec{
		Name: "reins-" + strings.TrimPrefix(s.ID, "i_"), Lifecycle: p.Sandbox.Lifecycle, Options: p.Sandbox.Options, BaseURL: p.Sandbox.BaseURL,
		Workspace: s.root(), StateDir: filepath.Join(s.Folder(), "sandbox"),
		Hidden: s.Hidden, AllowHosts: p.Hosts(), Unconfined: p.Unconfined(),
	}
	if spec.Lifecycle != sandbox.Ephemeral {
		spec.Name = cmp.Or(p.Sandbox.Name, p.Name)
		spec.KeptDir = filepath.Join(s.Kept, "sandboxes", s.keptName(spec.Name))
	}
	return spec
}

func (s Site) root() string {
	folder, remote := s.Plan.Workspace, s.provider().Remote()
	switch durable := folder.Lifecycle == sandbox.Durable; {
	case folder.Root != "":
		return folder.Root
	case remote && durable:
		return "reins/" + s.keptName(s.Plan.Name)
	case remote:
		return "reins/" + s.ID
	case durable:
		return filepath.Join(s.Kept, "workspaces", s.keptName(s.Plan.Name))
	}
	return filepath.Join(s.Folder(), "workspace")
}

func (s Site) content() workspace.Spec {
	folder := s.Plan.Workspace
	return workspace.Spec{Source: folder.Repository, Ref: folder.Ref, Options: folder.Options}
}

func secret(field, variable string) (string, error) {
	value := usertext.Getenv(variable)
	if variable != "" && value == "" {
		return "", fault.Field(field, "%s is not set in the server's environment; set it and restart the server", variable)
	}
	return value, nil
}

// Spec returns what Open takes, for the caller to add a model to.
func (s Site) Spec() (spec sandbox.Spec, err error) {
	spec = s.describe()
	spec.Token, err = secret("sandbox.tokenEnv", s.Plan.Sandbox.TokenEnv)
	return spec, err
}

// Open opens the sandbox of a site that has been made.
func (s Site) Open(ctx context.Context, spec sandbox.Spec) (sandbox.Sandbox, error) {
	// One plain plan may follow another, or run on another replica, with no new start.
	if s.Plan.Plain() {
		if err := os.MkdirAll(filepath.Join(s.Folder(), "workspace"), 0o700); err != nil {
			return nil, err
		}
	}
	if !s.provider().Remote() {
		if info, err := os.Stat(spec.Workspace); err != nil || !info.IsDir() {
			return nil, fault.Field("workspace.root", "%s is not a folder on the server", spec.Workspace)
		}
	}
	box, err := s.provider().Open(ctx, spec)
	return box, Blame(ctx, "sandbox", err)
}

// Blame makes the plan's field the cause of an error, unless the error says otherwise or ctx has ended.
func Blame(ctx context.Context, field string, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case !fault.Is(err, fault.Internal):
		return err
	}
	return fault.Field(field, "%s", strings.ToValidUTF8(err.Error(), "\uFFFD"))
}
