package oidc

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMistakeInTheFileIsNamed(t *testing.T) {
	const start = "issuer: https://id.example.com\nclientId: reins\nurl: https://reins.example.com\n"
	const allow = "allow: [{group: sre, scopes: [decide]}]\n"
	_, err := parse([]byte(start + allow))
	assert.NoError(t, err)
	for text, want := range map[string]string{
		start:                                                    "allow: is required",
		start + "allow: [{scopes: [read]}]":                      "allow[0]: must have exactly one",
		start + "allow: [{everyone: true}]":                      "allow[0].scopes",
		start + "allow: [{user: a, scopes: [admin]}]":            "allow[0].scopes",
		start + "allow: [{user: a, scopes: [read], agents: []}]": "allow[0].agents",
		start + "allow: [{user: a, scopes: [read], agent: b}]":   "agent not found",
		start + allow + "lifetime: 1s":                           "lifetime",
		allow + "issuer: http://id.example.com":                  "issuer: must use https",
	} {
		_, err := parse([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
