package promise

import (
	"slices"

	"github.com/reins-dev/reins/client"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

func voters(action *supervisev1.PendingAction) []string {
	var names []string
	for _, vote := range action.GetVotes() {
		names = append(names, vote.GetBy())
	}
	return names
}

// keptItsRules checks that an approval came in time, from enough different principals, and from no excluded one.
func keptItsRules(action *supervisev1.PendingAction, broken breach) {
	resolution := action.GetResolution()
	approvers := slices.Compact(slices.Sorted(slices.Values(append(voters(action), resolution.GetBy()))))
	switch {
	case len(approvers) < int(action.GetQuorum()):
		broken("%s needed %d approvals, and was approved by %q", action.GetId(), action.GetQuorum(), approvers)
	case slices.ContainsFunc(approvers, func(name string) bool { return slices.Contains(action.GetExcluded(), name) }):
		broken("%s was approved by %q, of whom %q are excluded", action.GetId(), approvers, action.GetExcluded())
	case action.GetExpiresAt() != nil && !resolution.GetAt().AsTime().Before(action.GetExpiresAt().AsTime()):
		broken("%s was approved after its deadline", action.GetId())
	case action.GetQuorum() > 1 && action.GetAction() != nil && action.GetAction().GetTool() != "ask_user" && permitted(action) != action.GetAction().GetInputJson():
		broken("%s permits an input that its voters were not shown", action.GetId())
	}
}

func votesAreLogged(t *Tenant, broken breach) {
	logged := map[string][]string{}
	for _, entry := range t.Audit {
		if entry.GetRequestVoted() != nil {
			logged[entry.GetPendingId()] = append(logged[entry.GetPendingId()], entry.GetActor())
		}
	}
	for _, action := range t.Inbox {
		if got := logged[action.GetId()]; action.GetResolution() != nil && !slices.Equal(got, voters(action)) {
			broken("%s has the votes of %q, and the log those of %q", action.GetId(), voters(action), got)
		}
	}
}

// ruling is the moment at which a timer or a quorum ends an action.
const ruling Op = "ruling"

// underRules turns calls into ones that a race for one decision can explain. Under a quorum an approval only tells how
// the action stood, and the end that no single call chose may come at any time.
func underRules(calls []Call, action *supervisev1.PendingAction) []Call {
	var plain []Call
	for _, call := range calls {
		if action.GetQuorum() > 1 && call.Decision.GetApprove() != nil {
			// A retry is given its first answer, however the action stands by then.
			if call.Unknown() || call.Key != "" && call.Resolution == nil {
				continue
			}
			call.Op = Read
		}
		plain = append(plain, call)
	}
	end := action.GetResolution()
	if end.GetReason() == supervisev1.Reason_REASON_EXPIRED || action.GetQuorum() > 1 && (approved(action) || end.GetSupersededBy() != "") {
		plain = append(plain, Call{Op: ruling, Code: client.Unavailable, Resolution: end})
	}
	return plain
}
