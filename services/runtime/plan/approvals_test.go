package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/exactjson"
)

func TestApprovalsThatCouldNotBeKeptAreRefused(t *testing.T) {
	for approvals, key := range map[string]string{
		`{quorum: 0}`:                                               "approvals.quorum",
		`{quorum: 2, answerers: {user: ann}}`:                       "approvals.quorum",
		`{expiresAfter: 1d}`:                                        "approvals.expiresAfter",
		`{expiresAfter: 0s}`:                                        "approvals.expiresAfter",
		`{expiresAfter: 1h, onExpiry: approve}`:                     "approvals.onExpiry",
		`{remindEvery: 1ms}`:                                        "approvals.remindEvery",
		`{escalate: {after: 1h}}`:                                   "approvals.escalate.to",
		`{escalate: {to: {user: bo}}}`:                              "approvals.escalate.after",
		`{expiresAfter: 1h, escalate: {after: 1h, to: {user: bo}}}`: "approvals.escalate.after",
	} {
		_, err := Parse([]byte(`{name: a, harness: {kind: external}, approvals: ` + approvals + `}`))
		assert.ErrorContains(t, err, key, approvals)
	}
}

func TestAnEmptyScopeIsStoredAsItself(t *testing.T) {
	p, err := Parse([]byte("name: a\nharness: {kind: external}\napprovals: {answerers: {policy: p, scope: {}}}"))
	require.NoError(t, err)
	assert.Contains(t, string(exactjson.Encode(p)), `"scope":{}`)
}
