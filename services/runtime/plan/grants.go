package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/internal/hostlist"
)

// Grants is what the server's config opens to one tenant's plans.
type Grants struct {
	// Secrets names variables of the server's environment.
	Secrets []string `yaml:"secrets"`
	// Folders may be workspaces, and may hold a plan's programs, as may all that is under them.
	Folders []string `yaml:"folders"`
	// Hosts are written as in network.allow.
	Hosts []string `yaml:"hosts"`
	// Unconfined allows "isolation: none".
	Unconfined bool `yaml:"unconfined"`
	// Extensions names the providers, workspaces, harnesses and hooks that a program which embeds Reins has registered.
	Extensions []string `yaml:"extensions"`
}

// Check refuses grants that could not open what they name.
func (g Grants) Check() error {
	for _, folder := range g.Folders {
		if !filepath.IsAbs(folder) {
			return fmt.Errorf("folders: %q is not an absolute path", folder)
		}
	}
	if _, err := hostlist.Parse(g.Hosts...); err != nil {
		return fmt.Errorf("hosts: %w", err)
	}
	return nil
}

// ownSecrets begin the names of the variables that hold the server's own credentials.
var ownSecrets = []string{"REINS_", "OTEL_", "PG"}

func isOwnSecret(variable string) bool {
	return slices.ContainsFunc(ownSecrets, func(prefix string) bool { return strings.HasPrefix(strings.ToUpper(variable), prefix) })
}

func refuseOwnSecret(field string) error {
	return fault.Field(field, "variables that start with %s are the server's own", strings.Join(ownSecrets, ", "))
}

// CheckOperator refuses what no plan may use: Reins's own secrets, and folders inside hidden ones.
func (p *Plan) CheckOperator(hidden []string) error {
	field, _ := p.mcpSecret(isOwnSecret)
	if isOwnSecret(p.Harness.Model.APIKeyEnv) {
		field = "harness.model.apiKeyEnv"
	}
	if field != "" {
		return refuseOwnSecret(field)
	}
	return p.checkPlaceForOperator(hidden)
}

// CheckTenant refuses what the operator has not opened to a tenant other than the default one.
func (p *Plan) CheckTenant(grants Grants) error {
	refuse := func(field, what string) error {
		return fault.New(fault.Forbidden, "%s: the server's config does not open %s to this tenant", field, what)
	}
	if field, what := p.placeNotOpened(grants); field != "" {
		return refuse(field, what)
	}
	model := p.Harness.Model
	switch {
	case p.Unconfined() && !grants.Unconfined:
		return refuse("sandbox.isolation", "isolation: none")
	case p.Harness.UseLogin:
		return refuse("harness.useLogin", "the operator's saved login")
	case model.APIKeyEnv != "" && !slices.Contains(grants.Secrets, model.APIKeyEnv):
		return refuse("harness.model.apiKeyEnv", "the secret "+model.APIKeyEnv)
	case !slices.Contains([]string{"", openAIURL, anthropicURL, geminiURL}, model.BaseURL) && !grants.opens(hostOf(model.BaseURL)):
		return refuse("harness.model.baseUrl", "the host "+hostOf(model.BaseURL))
	case len(p.Harness.Command) > 0 && !grants.runs(p.Harness.Command[0]):
		return refuse("harness.command", "the program "+p.Harness.Command[0])
	}
	if field, variable := p.mcpSecret(func(variable string) bool { return !slices.Contains(grants.Secrets, variable) }); field != "" {
		return refuse(field, "the secret "+variable)
	}
	for name, server := range p.MCP {
		if server.URL != "" && !grants.opens(hostOf(server.URL)) {
			return refuse("mcp."+name+".url", "the host "+hostOf(server.URL))
		}
		if !grants.runs(server.Command) {
			return refuse("mcp."+name+".command", "the program "+server.Command)
		}
	}
	for _, host := range p.Hosts() {
		if !grants.opens(host) {
			return refuse("sandbox.network.allow", "the host "+host)
		}
	}
	return nil
}

func (g Grants) opens(host string) bool {
	open, _ := hostlist.Parse(g.Hosts...) // A list that Check refuses opens nothing.
	return open.Covers(host)
}

// runs admits a program on PATH or in an open folder, since the sandbox can read where its program lies.
func (g Grants) runs(program string) bool {
	return !strings.ContainsAny(program, `/\`) || filepath.IsAbs(program) && within(program, g.Folders)
}

func within(path string, folders []string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		relative, err := filepath.Rel(resolve(folder), resolve(path))
		return err == nil && filepath.IsLocal(relative)
	})
}

// resolve follows the symbolic links in as much of a path as exists.
func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolve(parent), filepath.Base(path))
	}
	return path
}
