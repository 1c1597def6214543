package view

import (
	"fmt"
	"strings"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

func (p *Printer) rules(pending *supervisev1.PendingAction) {
	p.Field("edit of", pending.GetSupersedes())
	if pending.GetQuorum() > 1 {
		p.Field("approvals", tally(pending))
	}
	p.Field("excluded", strings.Join(pending.GetExcluded(), ", "))
	if pending.GetResolution() == nil {
		p.Field("expires", Time(pending.GetExpiresAt()))
	}
}

// Decided writes what came of a decision, which under a quorum may be only a vote.
func (p *Printer) Decided(pending *supervisev1.PendingAction) {
	switch resolution := pending.GetResolution(); {
	case resolution == nil:
		p.Line(Alert, "… %s still waits, with approvals %s", pending.GetId(), tally(pending))
	case resolution.GetSupersededBy() != "":
		p.Line(Alert, "… your edit is now %s, and waits with approvals 1 of %d", resolution.GetSupersededBy(), pending.GetQuorum())
	default:
		p.Resolved(pending.GetId(), pending, resolution)
	}
}

func tally(pending *supervisev1.PendingAction) string {
	text := fmt.Sprintf("%d of %d", len(pending.GetVotes()), pending.GetQuorum())
	if len(pending.GetVotes()) > 0 {
		text += " (" + voters(pending.GetVotes()) + ")"
	}
	return text
}

func voters(votes []*supervisev1.Vote) string {
	names := make([]string, len(votes))
	for i, vote := range votes {
		names[i] = vote.GetBy()
	}
	return strings.Join(names, ", ")
}

func answerers(who *supervisev1.Answerers) string {
	return join(labelled("user", who.GetUser()), labelled("policy", who.GetPolicy()), who.GetScopeJson())
}
