package plan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/plan"
)

func parsePlace(text string) (*plan.Plan, error) {
	return plan.Parse([]byte("name: a\nharness: {kind: none}\n" + text))
}

func TestBadPlacesAreRefused(t *testing.T) {
	for text, why := range map[string]string{
		"workspace: {root: /srv, lifecycle: ephemeral}":        "line 3: workspace.root: needs the lifecycle",
		"workspace: {lifecycle: attached}":                     "workspace.root: is required",
		"workspace: {kind: git}":                               "workspace.repository: is required",
		"workspace: {repository: /r}":                          "workspace.repository: has no effect",
		"workspace: {kind: git, repository: /r, tokenEnv: T}":  "workspace.tokenEnv",
		"workspace: {watches: [{path: ../up}]}":                "workspace.watches.0: path",
		"workspace: {watches: [{}, {path: .}]}":                "used twice",
		"sandbox: {provider: sprite, name: mine}":              "sandbox.name: needs the lifecycle",
		"sandbox: {provider: sprite, lifecycle: durable}":      "sandbox.name: is required",
		"sandbox: {lifecycle: attached, name: ../up}":          "sandbox.name",
		"sandbox: {network: {allow: [a, 'https://b']}}":        "line 3: sandbox.network.allow.1: \"https://b\" is not a host",
		"sandbox: {provider: docker}":                          "sandbox.provider",
		"sandbox: {options: {a: 1}}":                           "sandbox.options: has no effect",
		"hooks: {beforeStart: [{}]}":                           "hooks.beforeStart.0: needs either",
		"hooks: {afterStop: [{run: [a], timeout: 0s}]}":        "hooks.afterStop.0.timeout",
		"hooks: {afterStop: [{run: [a], timeout: sometimes}]}": "hooks.afterStop.0.timeout",
	} {
		_, err := parsePlace(text)
		assert.ErrorContains(t, err, why, text)
	}
}

func TestPlacesNeedGrants(t *testing.T) {
	open := plan.Grants{Secrets: []string{"T", "SPRITES_TOKEN"}, Folders: []string{"/srv"}, Hosts: []string{"example.com"}, Extensions: []string{"x-a"}}
	for text, field := range map[string]string{
		"workspace: {kind: git, repository: /srv/r}":                               "workspace.repository",
		"workspace: {kind: git, repository: 'https://example.com/r'}":              "workspace.repository",
		"workspace: {kind: git, repository: 'https://example.com/r', tokenEnv: T}": "workspace.tokenEnv",
		"workspace: {root: /srv/new, lifecycle: durable}":                          "workspace.root",
		"sandbox: {provider: sprite}":                                              "sandbox.tokenEnv",
		"sandbox: {provider: x-a, baseUrl: 'https://example.com'}":                 "sandbox.baseUrl",
		"hooks: {afterStop: [{use: x-a}]}":                                         "afterStop hook 1",
	} {
		p, err := parsePlace(text)
		require.NoError(t, err, text)
		require.ErrorContains(t, p.CheckTenant(plan.Grants{}), field+": ", text)
		require.NoError(t, p.CheckTenant(open), text)

		stored, _ := json.Marshal(p)
		again, err := plan.Parse(stored)
		require.NoError(t, err, "the CLI sends a plan with its defaults filled in")
		assert.True(t, p.SamePlace(again), text)
	}
	for _, text := range []string{"workspace: {kind: git, repository: /data/agents}", "sandbox: {provider: sprite, tokenEnv: REINS_ADMIN_TOKEN}"} {
		p, err := parsePlace(text)
		require.NoError(t, err)
		assert.Error(t, p.CheckOperator([]string{"/data"}), text)
	}
}

func TestWorkInYieldsToThePlan(t *testing.T) {
	for text, root := range map[string]string{"": "/here", "workspace: {lifecycle: ephemeral}": "", "workspace: {kind: git, repository: /r}": "", "workspace: {root: /own}": "/own"} {
		p, err := parsePlace(text)
		require.NoError(t, err)
		p.WorkIn("/here")
		assert.Equal(t, root, p.Workspace.Root, text)
	}
}

func TestGrantedHostsAreReadAsAPlansAre(t *testing.T) {
	parsed, err := parsePlace("sandbox: {network: {allow: ['example.com:443']}}")
	require.NoError(t, err)
	assert.NoError(t, parsed.CheckTenant(plan.Grants{Hosts: []string{"Example.com"}}))
	assert.ErrorContains(t, plan.Grants{Hosts: []string{"https://example.com"}}.Check(), "hosts: ")
}
