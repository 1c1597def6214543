package oidc

import (
	"cmp"
	"slices"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// admit applies the first rule that matches a verified ID token's claims.
func (c *config) admit(claims map[string]any) (*runtimev1.Token, error) {
	name, _ := claims[c.NameClaim].(string)
	if limits.RequiredName(c.NameClaim, name) != nil {
		return nil, fault.New(fault.Forbidden, "the ID token has no usable %q claim to name you by", c.NameClaim)
	}
	// At many providers anyone can type in any address.
	verified := claims["email_verified"] == true || claims["email_verified"] == "true"
	if c.NameClaim == "email" && (!verified || !strings.Contains(name, "@")) {
		return nil, fault.New(fault.Forbidden, "the provider has not verified the address %q", name)
	}
	groups := groupsIn(claims[c.GroupsClaim])
	for _, r := range c.Allow {
		if r.Everyone || r.User == name || slices.Contains(groups, r.Group) {
			return &runtimev1.Token{Name: name, Tenant: cmp.Or(r.Tenant, auth.DefaultTenant), Scopes: r.Scopes, Groups: groups, Agents: r.Agents}, nil
		}
	}
	return nil, fault.New(fault.Forbidden, "%q has no access to this server; its operator can give it", name)
}

// groupsIn takes a list, or the bare string that some providers send for one group.
func groupsIn(claim any) (groups []string) {
	list, isList := claim.([]any)
	if !isList {
		list = []any{claim}
	}
	for _, item := range list {
		if group, _ := item.(string); limits.RequiredName("group", group) == nil {
			groups = append(groups, group)
		}
	}
	return groups
}
