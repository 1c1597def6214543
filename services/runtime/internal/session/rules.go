package session

import (
	"bytes"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// Request puts an action under a plan's rules. An ask, if it is one, can only make them stricter.
func Request(action *supervisev1.PendingAction, requester string, approvals plan.Approvals, ask *runtimev1.CreateAskRequest) *runtimev1.Parked {
	request := &runtimev1.Parked{Pending: action}
	quorum := max(uint32(approvals.Quorum), ask.GetQuorum())
	exclude := quorum > 1
	if approvals.ExcludeRequester != nil {
		exclude = *approvals.ExcludeRequester
	}
	var speaker string
	if user := action.Origin.GetUser(); user.GetAttested() {
		speaker = user.Id
	}
	for _, who := range [...]*supervisev1.Answerers{answerersOf(approvals.Answerers), ask.GetAnswerers()} {
		if who != nil {
			request.Answerers = append(request.Answerers, who)
		}
	}
	// The speaker is the answerer of last resort only where the speaker's word is enough.
	if request.Answerers == nil && speaker != "" && !exclude && quorum <= 1 {
		request.Answerers = []*supervisev1.Answerers{{User: speaker}}
	}
	if quorum > 1 {
		action.Quorum = new(quorum)
	}
	if exclude {
		action.Excluded = slices.Compact(slices.DeleteFunc([]string{requester, speaker}, func(name string) bool { return name == "" }))
	}
	expiry := approvals.ExpiresAfter.Duration()
	if asked := ask.GetExpiresAfter().AsDuration(); asked > 0 && (expiry == 0 || asked < expiry) {
		expiry = asked
	}
	if quorum > 1 || exclude || expiry > 0 || approvals.RemindEvery != "" || approvals.Escalate.After != "" {
		request.Rules = &runtimev1.Rules{
			ExpiresAfter: period(expiry), CancelOnExpiry: approvals.OnExpiry == plan.ExpiryCancels, RemindEvery: period(approvals.RemindEvery.Duration()),
			EscalateAfter: period(approvals.Escalate.After.Duration()), EscalateTo: answerersOf(approvals.Escalate.To), Narrowed: ask.GetAnswerers(),
		}
	}
	return request
}

func answerersOf(who plan.Answerers) *supervisev1.Answerers {
	if who.User == "" && who.Policy == "" {
		return nil
	}
	return &supervisev1.Answerers{User: who.User, Policy: who.Policy, ScopeJson: string(who.Scope)}
}

func period(d time.Duration) *durationpb.Duration {
	if d == 0 {
		return nil
	}
	return durationpb.New(d)
}

// Answerable refuses an ask that is left to one user, whose approval could never be enough.
func Answerable(ask *runtimev1.Parked) error {
	for _, who := range ask.Answerers {
		switch widens := ask.Rules.GetEscalateTo() != nil && who != ask.Rules.Narrowed; {
		case who.User == "" || widens:
		case ask.Pending.GetQuorum() > 1:
			return fault.Field("quorum", "%d could never be reached, since only %q may answer", ask.Pending.GetQuorum(), who.User)
		case slices.Contains(ask.Pending.Excluded, who.User):
			return fault.Field("answerers", "only %q may answer, who made the request and may not approve it", who.User)
		}
	}
	return nil
}

// grantCovering finds an approval for the session that the request's rules would accept if it were given now.
func grantCovering(tx *journal.Tx, fingerprint []byte, request *runtimev1.Parked) *runtimev1.Grant {
	for _, grant := range tx.Session.Grants {
		if bytes.Equal(grant.Fingerprint, fingerprint) && enough(grant.By, request) {
			return grant
		}
	}
	return nil
}

// enough leaves policies to the fingerprint, which covers them. The one user who may answer can change with each turn.
func enough(approver string, request *runtimev1.Parked) bool {
	another := func(who *supervisev1.Answerers) bool { return who.User != "" && who.User != approver }
	action := request.GetPending()
	return action.GetQuorum() <= 1 && !slices.Contains(action.GetExcluded(), approver) && !slices.ContainsFunc(request.GetAnswerers(), another)
}
