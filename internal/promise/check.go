package promise

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Check runs every validator.
func Check(h *History) error {
	return errors.Join(Gated(h), Exact(h), Durable(h), OneWinner(h), WholeFeed(h), Audited(h), Confined(h), Separate(h), CheapToWait(h))
}

// breach reports one way in which a promise was broken.
type breach func(format string, args ...any)

// judge applies a validator to each tenant. One fault can show a thousand times, so only the first are kept.
func judge(h *History, promise string, validate func(*Tenant, breach)) error {
	const most = 10
	var found []error
	for _, tenant := range h.Tenants {
		validate(tenant, func(format string, args ...any) {
			if len(found) < most {
				found = append(found, fmt.Errorf("%s is broken in tenant %s: %s", promise, tenant.Name, fmt.Sprintf(format, args...)))
			}
		})
	}
	return errors.Join(found...)
}

func (l Logs) actions() map[string]*supervisev1.PendingAction {
	byID := map[string]*supervisev1.PendingAction{}
	for _, action := range l.Inbox {
		byID[action.GetId()] = action
	}
	return byID
}

// count counts the audit entries of a kind by a key.
func count[Kind any, Key comparable](l Logs, kind func(*auditv1.Entry) *Kind, key func(*auditv1.Entry) Key) map[Key]int {
	counts := map[Key]int{}
	for _, entry := range l.Audit {
		if kind(entry) != nil {
			counts[key(entry)]++
		}
	}
	return counts
}

func approved(action *supervisev1.PendingAction) bool {
	return action.GetResolution().GetDecision() == supervisev1.DecisionKind_DECISION_KIND_APPROVE
}

// permitted is what an approval lets run: the edit, else what the approver saw, else a bare yes.
func permitted(action *supervisev1.PendingAction) string {
	return cmp.Or(action.GetResolution().GetInputJson(), action.GetAction().GetInputJson(), "true")
}

func digest(input string) string {
	hash := sha256.Sum256([]byte(input))
	return hex.EncodeToString(hash[:])
}

// completed reports whether an entry says that a tool ran to its end.
func completed(entry *auditv1.Entry) bool {
	outcome := entry.GetExecutionFinished().GetOutcome()
	return outcome == auditv1.Outcome_OUTCOME_DONE || outcome == auditv1.Outcome_OUTCOME_ERROR
}

func turnOf(action *supervisev1.PendingAction) TurnKey {
	return TurnKey{action.GetAgent(), action.GetSession(), action.GetTurnId()}
}
