package oidc

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/yamlfile"
)

// DefaultLifetime is how long a browser stays signed in.
const DefaultLifetime = 12 * time.Hour

// config is the operator's file.
type config struct {
	Name        string        `yaml:"name"`
	Issuer      string        `yaml:"issuer"`
	ClientID    string        `yaml:"clientId"`
	URL         string        `yaml:"url"`
	Request     []string      `yaml:"request"`
	NameClaim   string        `yaml:"nameClaim"`
	GroupsClaim string        `yaml:"groupsClaim"`
	Lifetime    time.Duration `yaml:"lifetime"`
	Allow       []rule        `yaml:"allow"`
}

// rule says what some people get. It has one of User, Group and Everyone.
type rule struct {
	User     string   `yaml:"user"`
	Group    string   `yaml:"group"`
	Everyone bool     `yaml:"everyone"`
	Tenant   string   `yaml:"tenant"`
	Scopes   []string `yaml:"scopes"`
	Agents   []string `yaml:"agents"`
}

func parse(text []byte) (config, error) {
	c := config{
		Name: "single sign-on", Request: []string{"email", "profile"}, NameClaim: "email", GroupsClaim: "groups", Lifetime: DefaultLifetime,
	}
	if err := yamlfile.Decode(text, &c); err != nil {
		return c, err
	}
	problems := []error{
		checkURL("issuer", c.Issuer), checkURL("url", c.URL),
		limits.RequiredName("name", c.Name), limits.RequiredName("clientId", c.ClientID), limits.RequiredName("nameClaim", c.NameClaim),
	}
	if c.Lifetime < time.Minute || c.Lifetime > 30*24*time.Hour {
		problems = append(problems, errors.New("lifetime: must be from 1m to 720h"))
	}
	if len(c.Allow) == 0 {
		problems = append(problems, errors.New("allow: is required, since only the people that it names may sign in"))
	}
	for i, r := range c.Allow {
		problems = append(problems, r.check(fmt.Sprintf("allow[%d]", i)))
	}
	return c, errors.Join(problems...)
}

func checkURL(field, text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.User != nil || strings.ContainsAny(text, "?#") {
		return fmt.Errorf("%s: must be a URL with no query, such as https://example.com", field)
	}
	local := parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()
	if parsed.Scheme != "https" && (parsed.Scheme != "http" || !local) {
		return fmt.Errorf("%s: must use https, unless it is on loopback", field)
	}
	return nil
}

func (r rule) check(field string) error {
	if len(slices.DeleteFunc([]bool{r.User != "", r.Group != "", r.Everyone}, func(set bool) bool { return !set })) != 1 {
		return fmt.Errorf("%s: must have exactly one of user, group and everyone", field)
	}
	usable := []string{auth.Read, auth.Decide, auth.Audit}
	if len(r.Scopes) == 0 || slices.ContainsFunc(r.Scopes, func(scope string) bool { return !slices.Contains(usable, scope) }) {
		return fmt.Errorf("%s.scopes: must list some of %s", field, strings.Join(usable, ", "))
	}
	if r.Agents != nil && len(r.Agents) == 0 {
		return fmt.Errorf("%s.agents: must name an agent, or be left out to allow all", field)
	}
	err := limits.OptionalName(field+".tenant", r.Tenant)
	for _, agent := range r.Agents {
		err = cmp.Or(err, limits.RequiredName(field+".agents", agent))
	}
	return err
}
