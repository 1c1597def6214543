package plan

import (
	"encoding/json/jsontext"
	"time"

	"github.com/reins-dev/reins/internal/limits"
)

// What expiry does. Nothing that it can do lets an action run.
const (
	ExpiryRejects = "reject"
	ExpiryCancels = "cancel"
)

// Approvals says who decides, how many must agree, and how long they have.
type Approvals struct {
	Answerers Answerers `json:"answerers,omitzero"`
	Quorum    int       `json:"quorum,omitzero"`
	// ExcludeRequester is by default true for a quorum above one.
	ExcludeRequester *bool      `json:"excludeRequester,omitempty"`
	ExpiresAfter     Period     `json:"expiresAfter,omitempty"`
	OnExpiry         string     `json:"onExpiry,omitempty"`
	RemindEvery      Period     `json:"remindEvery,omitempty"`
	Escalate         Escalation `json:"escalate,omitzero"`
}

// Answerers names one principal, or a policy.
type Answerers struct {
	User   string         `json:"user,omitempty"`
	Policy string         `json:"policy,omitempty"`
	Scope  jsontext.Value `json:"scope,omitzero"`
}

// Escalation lets more people answer once an action has waited.
type Escalation struct {
	After Period    `json:"after"`
	To    Answerers `json:"to"`
}

// Period is a length of time as it was written, such as "24h".
type Period string

// Duration is 0 for a period that is absent.
func (p Period) Duration() time.Duration {
	if p == "" {
		return 0
	}
	d, _ := time.ParseDuration(string(p))
	return d
}

func (c *checker) approvals(rules *Approvals) {
	const at = jsontext.Pointer("/approvals")
	given := func(key jsontext.Pointer) bool { return c.doc.lines[at+key] != 0 }
	period := func(p Period, key jsontext.Pointer, least time.Duration) {
		c.that(!given(key) || p.Duration() >= least && p.Duration() <= limits.Timer,
			at+key, `must be a duration such as "30m" or "24h", from %s to %.0fh`, least, limits.Timer.Hours())
	}
	if given("/answerers") {
		c.answerers(rules.Answerers, at+"/answerers")
	}
	c.that(!given("/quorum") || rules.Quorum >= 1 && rules.Quorum <= limits.Quorum, at+"/quorum", "must be from 1 to %d", limits.Quorum)
	period(rules.ExpiresAfter, "/expiresAfter", time.Millisecond)
	period(rules.RemindEvery, "/remindEvery", time.Second)
	period(rules.Escalate.After, "/escalate/after", time.Millisecond)
	if given("/onExpiry") {
		c.choice(&rules.OnExpiry, at+"/onExpiry", ExpiryRejects, ExpiryCancels)
	}
	if given("/escalate") {
		c.that(given("/escalate/after"), at+"/escalate/after", "is required")
		c.answerers(rules.Escalate.To, at+"/escalate/to")
	}
	if expiry := rules.ExpiresAfter.Duration(); expiry > 0 {
		c.that(rules.Escalate.After.Duration() < expiry, at+"/escalate/after", "must be shorter than expiresAfter")
		c.that(rules.RemindEvery.Duration() < expiry, at+"/remindEvery", "must be shorter than expiresAfter")
	}
	if user, to := rules.Answerers.User, rules.Escalate.To; user != "" && to.Policy == "" {
		people := 1
		if to.User != "" && to.User != user {
			people++
		}
		c.that(rules.Quorum <= people, at+"/quorum", "could never be reached by the users who may answer; name a policy")
	}
}

func (c *checker) answerers(who Answerers, at jsontext.Pointer) {
	c.that((who.User == "") != (who.Policy == ""), at, "needs either user or policy")
	c.that(who.Policy != "" || who.Scope == nil, at+"/scope", "needs a policy")
}
