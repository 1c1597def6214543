package plan

import (
	"cmp"
	"encoding/json/jsontext"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	usualStartupTimeout = 30 * time.Second
	usualToolTimeout    = 10 * time.Minute
)

var secretPattern = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)

// MCPServer is a program that runs in the sandbox ("stdio") or a URL ("http").
type MCPServer struct {
	Transport string            `json:"transport,omitempty"`
	Command   string            `json:"command,omitempty"`
	Args      []string          `json:"args,omitempty"`
	Env       map[string]string `json:"env,omitempty"`
	// Cwd is relative to the workspace.
	Cwd string `json:"cwd,omitempty"`
	URL string `json:"url,omitempty"`
	// Headers may hold ${NAME}, a secret from the server's environment.
	Headers map[string]string `json:"headers,omitempty"`
	// Enabled is true unless it is given.
	Enabled *bool `json:"enabled,omitempty"`
	// Required fails a turn if the server does not start.
	Required bool        `json:"required,omitempty"`
	Timeouts MCPTimeouts `json:"timeouts,omitzero"`
	// Tools adds to the plan's policy, and names the tools as the server does.
	Tools Tools `json:"tools,omitzero"`
}

// MCPTimeouts bound a server's start and each of its calls.
type MCPTimeouts struct {
	Startup Period `json:"startup,omitempty"`
	Tool    Period `json:"tool,omitempty"`
}

// Limits returns the timeouts with their defaults.
func (t MCPTimeouts) Limits() (startup, tool time.Duration) {
	return cmp.Or(t.Startup.Duration(), usualStartupTimeout), cmp.Or(t.Tool.Duration(), usualToolTimeout)
}

// Disabled reports whether the server is left out.
func (s MCPServer) Disabled() bool { return s.Enabled != nil && !*s.Enabled }

// Secrets names the variables that the headers take in.
func (s MCPServer) Secrets() (names []string) {
	for _, value := range s.Headers {
		for _, match := range secretPattern.FindAllStringSubmatch(value, -1) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return names
}

// HeadersWith returns the headers with their secrets filled in.
func (s MCPServer) HeadersWith(secret func(name string) string) map[string]string {
	filled := map[string]string{}
	for name, value := range s.Headers {
		filled[name] = secretPattern.ReplaceAllStringFunc(value, func(match string) string { return secret(strings.Trim(match, "${}")) })
	}
	return filled
}

func (c *checker) mcp(plan *Plan) {
	for _, name := range slices.Sorted(maps.Keys(plan.MCP)) {
		server, at := plan.MCP[name], jsontext.Pointer("/mcp").AppendToken(name)
		c.that(serverPattern.MatchString(name), at, "must be named with letters, digits, dashes and underscores")
		if server.Transport == "" && server.URL != "" {
			server.Transport = "http"
		}
		c.choice(&server.Transport, at+"/transport", "stdio", "http")
		if server.Transport == "http" {
			c.url(server.URL, at+"/url")
			c.unused("the http transport", at+"/command", at+"/args", at+"/env", at+"/cwd")
		} else {
			c.that(server.Command != "", at+"/command", "is required")
			c.that(server.Cwd == "" || filepath.IsLocal(server.Cwd), at+"/cwd", "must be a folder inside the workspace, relative to it")
			c.unused("the stdio transport", at+"/url", at+"/headers")
		}
		for variable, value := range server.Env {
			c.that(variablePattern.MatchString(variable), (at + "/env").AppendToken(variable), "must be named like a variable")
			c.that(!secretPattern.MatchString(value), (at + "/env").AppendToken(variable), "cannot take in a secret, since it enters the sandbox")
		}
		c.headers(server, at+"/headers")
		for key, period := range map[jsontext.Pointer]Period{at + "/timeouts/startup": server.Timeouts.Startup, at + "/timeouts/tool": server.Timeouts.Tool} {
			c.that(c.doc.lines[key] == 0 || period.Duration() > 0, key, `must be a duration such as "30s"`)
		}
		if server.Tools.Approval != "" {
			c.choice(&server.Tools.Approval, at+"/tools/approval", ApproveByDefault, ApproveAlways, ApproveNever)
		}
		c.unused("a single server", at+"/tools/terminateOn")
		c.rules(server.Tools, at+"/tools", true)
		plan.MCP[name] = server
	}
}

func (c *checker) headers(server MCPServer, where jsontext.Pointer) {
	for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
		value, at := server.Headers[name], where.AppendToken(name)
		secret := secretPattern.MatchString(value)
		c.that(httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value), at, "is not a valid HTTP header")
		c.that(secret || !slices.Contains([]string{"authorization", "x-api-key", "cookie"}, strings.ToLower(name)), at,
			"must name its secret, as in \"Bearer ${TOKEN}\", since a plan is stored and shown")
	}
}

// mcpSecret returns the first secret of an MCP server that is refused, and the field that names it.
func (p *Plan) mcpSecret(refused func(variable string) bool) (field, variable string) {
	for _, name := range slices.Sorted(maps.Keys(p.MCP)) {
		for _, variable := range p.MCP[name].Secrets() {
			if refused(variable) {
				return "mcp." + name + ".headers", variable
			}
		}
	}
	return "", ""
}
