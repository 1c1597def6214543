package supervise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/auth"
	"github.com/reins-dev/reins/internal/expr"
)

// Policy allows its users and the members of its groups, or anyone if it lists neither, when its condition holds.
type Policy struct {
	Users  []string `yaml:"users"`
	Groups []string `yaml:"groups"`
	// When is CEL over principal, scope and action.
	When string `yaml:"when"`
}

type policyKey struct{ tenant, name string }

type policy struct {
	Policy
	condition *expr.Condition
}

func (p Policy) compile() (compiled policy, err error) {
	if len(p.Users)+len(p.Groups) == 0 && (p.When == "" || p.Users != nil || p.Groups != nil) {
		return compiled, errors.New(": needs a user, a group, or only a when")
	}
	if compiled.Policy = p; p.When != "" {
		if compiled.condition, err = expr.Compile(p.When, "principal", "scope", "action"); err != nil {
			return compiled, fmt.Errorf(".when: %w", err)
		}
	}
	return compiled, nil
}

func (p policy) allows(ctx context.Context, caller auth.Principal, scopeJSON string, action *supervisev1.PendingAction) (bool, error) {
	listed := slices.Contains(p.Users, caller.GetName()) ||
		slices.ContainsFunc(p.Groups, func(group string) bool { return slices.Contains(caller.GetGroups(), group) })
	if p.condition == nil || !listed && len(p.Users)+len(p.Groups) > 0 {
		return listed, nil
	}
	scope, scopeErr := expr.JSON(scopeJSON)
	input, inputErr := expr.JSON(action.GetAction().GetInputJson())
	if err := cmp.Or(scopeErr, inputErr); err != nil {
		return false, err
	}
	return p.condition.Holds(ctx, map[string]any{
		"principal": map[string]any{"name": caller.GetName(), "groups": caller.GetGroups(), "scopes": caller.GetScopes()},
		"scope":     scope,
		"action": map[string]any{
			"agent": action.GetAgent(), "session": action.GetSession(), "tool": action.GetAction().GetTool(), "input": input,
		},
	})
}
