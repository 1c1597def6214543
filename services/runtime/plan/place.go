package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/internal/hostlist"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

// Reins's own sandbox providers and kinds of workspace, and the harness of an agent that is only a sandbox.
const (
	Local     = "local"
	Sprite    = "sprite"
	Directory = "directory"
	Git       = "git"
	None      = "none"
)

// SpritesURL is where the sprite provider finds its service.
const SpritesURL = "https://api.sprites.dev"

func isLabel(name string) bool {
	return name != "" && len(name) <= 63 && name[0] != '-' && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// IsExtension reports whether a name is one that a program which embeds Reins may register.
func IsExtension(name string) bool { return strings.HasPrefix(name, "x-") && isLabel(name[2:]) }

// Sandbox says where commands run.
type Sandbox struct {
	Provider  string            `json:"provider,omitempty"`
	Lifecycle sandbox.Lifecycle `json:"lifecycle,omitempty"`
	// Name finds a durable or attached sandbox again.
	Name string `json:"name,omitempty"`
	// Isolation is "confined", or "none" to let commands do all that the server's user can.
	Isolation string  `json:"isolation,omitempty"`
	Network   Network `json:"network,omitzero"`
	// BaseURL is the provider's service, and TokenEnv names the server's variable that holds its token.
	BaseURL  string         `json:"baseUrl,omitempty"`
	TokenEnv string         `json:"tokenEnv,omitempty"`
	Options  jsontext.Value `json:"options,omitzero"`
}

// Workspace is the folder that the agent works in.
type Workspace struct {
	Kind      string            `json:"kind,omitempty"`
	Lifecycle sandbox.Lifecycle `json:"lifecycle,omitempty"`
	// Root is the folder, unless Reins is to choose one.
	Root string `json:"root,omitempty"`
	// Shared says that Root is the same folder on every replica.
	Shared bool `json:"shared,omitzero"`
	// Repository is cloned at Ref, with the token in the server's variable TokenEnv.
	Repository string         `json:"repository,omitempty"`
	Ref        string         `json:"ref,omitempty"`
	TokenEnv   string         `json:"tokenEnv,omitempty"`
	Options    jsontext.Value `json:"options,omitzero"`
	Watches    []Watch        `json:"watches,omitempty"`
}

// Plain reports whether the plan's sandbox and workspace need nothing made but the folder of its start.
func (p *Plan) Plain() bool {
	return p.Harness.Kind == External || p.Sandbox.Provider == Local && p.Sandbox.Lifecycle == sandbox.Ephemeral &&
		p.Workspace.Kind == Directory && p.Workspace.Lifecycle != sandbox.Durable
}

// WorkIn attaches a folder, unless the plan has chosen where to work.
func (p *Plan) WorkIn(folder string) {
	if w := &p.Workspace; w.Root == "" && !p.wantsOwnFolder && cmp.Or(w.Kind, Directory) == Directory && cmp.Or(p.Sandbox.Provider, Local) == Local {
		w.Root, w.Lifecycle = folder, sandbox.Attached
	}
}

// SamePlace reports whether what was made at a start under one plan serves the other too.
func (p *Plan) SamePlace(other *Plan) bool {
	made := func(p *Plan) any {
		box, folder := p.Sandbox, p.Workspace
		if folder.Watches = nil; box.Provider == Local {
			box.Isolation, box.Network = "", Network{}
		}
		return []any{box, folder}
	}
	return p.Plain() && other.Plain() || reflect.DeepEqual(made(p), made(other))
}

// oneOf is choice for a key that may also name an extension, which only the server can look up.
func (c *checker) oneOf(value *string, at jsontext.Pointer, options ...string) {
	if !IsExtension(*value) {
		c.choice(value, at, options...)
	}
}

func (c *checker) lifecycle(value *sandbox.Lifecycle, at jsontext.Pointer, otherwise sandbox.Lifecycle) {
	*value = cmp.Or(*value, otherwise)
	c.choice((*string)(value), at, string(sandbox.Ephemeral), string(sandbox.Durable), string(sandbox.Attached))
}

func (c *checker) secret(variable string, at jsontext.Pointer) {
	c.that(variable == "" || variablePattern.MatchString(variable), at, "must be the name of a variable, not the secret itself")
}

func (c *checker) sandbox(plan *Plan) {
	box := &plan.Sandbox
	c.oneOf(&box.Provider, "/sandbox/provider", Local, Sprite)
	c.lifecycle(&box.Lifecycle, "/sandbox/lifecycle", sandbox.Ephemeral)
	c.choice(&box.Isolation, "/sandbox/isolation", "confined", "none")
	if plan.Unconfined() {
		c.unused("isolation: none", "/sandbox/network")
	}
	for i, host := range box.Network.Allow {
		_, err := hostlist.Parse(host)
		c.that(err == nil, index("/sandbox/network/allow", i), "%v", err)
	}
	if box.Lifecycle == sandbox.Ephemeral {
		c.that(box.Name == "", "/sandbox/name", "needs the lifecycle durable or attached; Reins names an ephemeral sandbox itself, so that it never deletes one of yours")
	} else if box.Name != "" || box.Provider != Local || box.Lifecycle == sandbox.Attached {
		c.that(isLabel(box.Name), "/sandbox/name", "is required, as up to 63 lower-case letters, digits and dashes")
	}
	switch box.Provider {
	case Local:
		c.unused("the local provider", "/sandbox/baseUrl", "/sandbox/tokenEnv", "/sandbox/options")
	case Sprite:
		box.BaseURL, box.TokenEnv = cmp.Or(box.BaseURL, SpritesURL), cmp.Or(box.TokenEnv, "SPRITES_TOKEN")
	}
	if c.secret(box.TokenEnv, "/sandbox/tokenEnv"); box.BaseURL != "" {
		c.url(box.BaseURL, "/sandbox/baseUrl")
	}
}

func (c *checker) workspace(plan *Plan) {
	folder, usual := &plan.Workspace, sandbox.Ephemeral
	c.oneOf(&folder.Kind, "/workspace/kind", Directory, Git)
	if folder.Root != "" {
		folder.Root, usual = filepath.Clean(folder.Root), sandbox.Attached
		if folder.Repository != "" {
			usual = sandbox.Durable
		}
	}
	plan.wantsOwnFolder = folder.Root == "" && folder.Lifecycle != ""
	c.lifecycle(&folder.Lifecycle, "/workspace/lifecycle", usual)
	c.that(folder.Root != "" || !folder.Shared, "/workspace/shared", "needs a root")
	switch folder.Lifecycle {
	case sandbox.Ephemeral:
		c.that(folder.Root == "", "/workspace/root", "needs the lifecycle durable or attached; Reins chooses an ephemeral folder itself, so that it never deletes one of yours")
	case sandbox.Attached:
		c.that(folder.Root != "", "/workspace/root", "is required for an attached workspace")
		c.unused("an attached workspace", "/workspace/repository")
	}
	if folder.Kind != Git {
		c.unused("a workspace that is not git", "/workspace/repository")
	}
	c.that(folder.Kind != Git || folder.Repository != "" || folder.Lifecycle == sandbox.Attached, "/workspace/repository", "is required")
	if folder.Repository == "" {
		c.unused("no repository", "/workspace/ref")
	}
	if !IsExtension(folder.Kind) {
		c.unused("this kind of workspace", "/workspace/options")
		c.that(folder.TokenEnv == "" || hostOf(folder.Repository) != "", "/workspace/tokenEnv", "needs a repository with an http or https URL")
	}
	c.secret(folder.TokenEnv, "/workspace/tokenEnv")
	if i, err := CheckWatches(folder.Watches); err != nil {
		c.that(false, index("/workspace/watches", i), "%v", err)
	}
}

// extensionHarness checks a plan whose harness is none or an extension's.
func (c *checker) extensionHarness(plan *Plan) {
	c.place(plan)
	c.unused("this harness", "/mcp", "/harness/command", "/harness/model", "/harness/useLogin")
	if plan.Harness.Kind == None {
		c.unused("an agent with no harness", "/harness/instructions", "/approvals", "/tools/allow", "/tools/deny")
	}
}

// Extensions maps each field of the plan that names an extension to that name.
func (p *Plan) Extensions() map[string]string {
	named := map[string]string{}
	for field, name := range map[string]string{"sandbox.provider": p.Sandbox.Provider, "workspace.kind": p.Workspace.Kind, "harness.kind": p.Harness.Kind} {
		if IsExtension(name) {
			named[field] = name
		}
	}
	for _, stage := range stages {
		for i, hook := range p.Hooks.At(stage) {
			if hook.Use != "" {
				named[HookName(stage, i)] = hook.Use
			}
		}
	}
	return named
}

// hostPaths maps fields to the folders that they name on the server.
func (p *Plan) hostPaths() map[string]string {
	paths := map[string]string{}
	if p.Workspace.Root != "" && p.Sandbox.Provider != Sprite {
		paths["workspace.root"] = p.Workspace.Root
	}
	if filepath.IsAbs(p.Workspace.Repository) && p.Sandbox.Provider != Sprite {
		paths["workspace.repository"] = p.Workspace.Repository
	}
	return paths
}

func (p *Plan) placeSecrets() map[string]string {
	return map[string]string{"sandbox.tokenEnv": p.Sandbox.TokenEnv, "workspace.tokenEnv": p.Workspace.TokenEnv}
}

func (p *Plan) checkPlaceForOperator(hidden []string) error {
	for field, variable := range p.placeSecrets() {
		if isOwnSecret(variable) {
			return refuseOwnSecret(field)
		}
	}
	if root := p.Workspace.Root; root != "" && !filepath.IsAbs(root) {
		return fault.Field("workspace.root", "must be an absolute path on the server")
	}
	for field, path := range p.hostPaths() {
		if within(path, hidden) {
			return fault.Field(field, "%s is inside one of Reins's own folders", path)
		}
	}
	return nil
}

// placeNotOpened returns the first field of the sandbox, workspace and hooks that uses what the grants do not open.
func (p *Plan) placeNotOpened(grants Grants) (field, what string) {
	for field, variable := range p.placeSecrets() {
		if variable != "" && !slices.Contains(grants.Secrets, variable) {
			return field, "the secret " + variable
		}
	}
	for field, path := range p.hostPaths() {
		if !within(path, grants.Folders) {
			return field, "the folder " + path
		}
	}
	for field, address := range map[string]string{"sandbox.baseUrl": p.Sandbox.BaseURL, "workspace.repository": p.Workspace.Repository} {
		if host := hostOf(address); host != "" && address != SpritesURL && !grants.opens(host) {
			return field, "the host " + host
		}
	}
	for field, name := range p.Extensions() {
		if !slices.Contains(grants.Extensions, name) {
			return field, "the extension " + name
		}
	}
	return "", ""
}
