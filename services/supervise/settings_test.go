package supervise

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/reins-dev/reins/internal/sqldb"
)

func TestBadSettingsStopTheStartAndNameTheirKey(t *testing.T) {
	t.Setenv("REINS_GOOD", "whsec_"+strings.Repeat("A", 32))
	t.Setenv("REINS_SHORT", "whsec_AAAA")
	w, store := newWorld(t), sqldb.Location{Dir: t.TempDir()}
	for text, want := range map[string]string{
		`policies: {p: {}}`:                                                                  "policies.p: needs",
		`policies: {p: {users: [], when: "true"}}`:                                           "policies.p: needs",
		`policies: {p: {when: "principle.name"}}`:                                            "policies.p.when: undeclared",
		`webhooks: {w: {url: "127.0.0.1", secretEnv: REINS_GOOD}}`:                           "webhooks.w.url",
		`webhooks: {w: {url: "http://127.0.0.1", secretEnv: pasted}}`:                        "webhooks.w.secretEnv: must name",
		`webhooks: {w: {url: "http://127.0.0.1", secretEnv: REINS_UNSET}}`:                   "webhooks.w.secretEnv: REINS_UNSET is not set",
		`webhooks: {w: {url: "http://127.0.0.1", secretEnv: REINS_SHORT}}`:                   "webhooks.w.secretEnv: must hold",
		`webhooks: {w: {url: "http://127.0.0.1", secretEnv: REINS_GOOD, events: [created]}}`: "webhooks.w.events",
		`slack: {team: T, channel: C, botTokenEnv: REINS_GOOD}`:                              "slack.signingSecretEnv",
		`slack: {channel: C, botTokenEnv: REINS_GOOD, signingSecretEnv: REINS_GOOD}`:         "slack.team",
	} {
		var settings Settings
		require.NoError(t, yaml.Unmarshal([]byte(text), &settings))
		_, err := Open(t.Context(), Config{Store: store, Bus: w.bus, Runtime: w, Inboxes: map[string]Settings{"acme": settings}})
		require.ErrorContains(t, err, "inboxes.acme."+want)
		assert.NotContains(t, err.Error(), "pasted")
	}
}
