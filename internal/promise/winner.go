package promise

import (
	"fmt"
	"math"
	"strings"

	"github.com/anishathalye/porcupine"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// OneWinner checks that the calls on each action can be put in one order, in which the first to resolve it wins, its
// retries get its answer, and all the others are told of it.
func OneWinner(h *History) error {
	return judge(h, "One winner", func(t *Tenant, broken breach) {
		onAction, retiring := map[string][]Call{}, map[TurnKey][]Call{}
		for _, call := range t.Calls {
			told := call.Code == "" || call.Code == client.AlreadyResolved
			if (call.Op == Decide || call.Op == Withdraw) && (told || call.Unknown()) || call.Op == Read && told {
				onAction[call.PendingID] = append(onAction[call.PendingID], call)
			}
			if call.Op == Cancel || call.Op == Reset || call.Decision.GetReject().GetCancel() {
				// Which actions these retire is not in their answers.
				retiring[call.Turn] = append(retiring[call.Turn], Call{Op: Cancel, Start: call.Start, Code: client.Unavailable})
			}
			if call.Status == runtimev1.TurnStatus_TURN_STATUS_FAILED { // So does a turn's failure, at a time that nobody saw.
				retiring[call.Turn] = append(retiring[call.Turn], Call{Op: Cancel, Code: client.Unavailable})
			}
		}
		for _, action := range t.Inbox { // An expiry that cancels a turn retires its other actions too.
			if end := action.GetResolution(); end.GetReason() == supervisev1.Reason_REASON_EXPIRED && verdictOf(end).retired && action.GetTurnId() != "" {
				retiring[turnOf(action)] = append(retiring[turnOf(action)], Call{Op: Cancel, Code: client.Unavailable})
			}
		}
		model := porcupine.Model{Init: func() any { return race{} }, Step: func(state, call, _ any) (bool, any) { return state.(race).step(call.(Call)) }}
		for _, action := range t.Inbox {
			calls := onAction[action.GetId()]
			if len(calls) == 0 {
				continue
			}
			if action.GetQuorum() > 1 || action.GetExpiresAt() != nil {
				calls = underRules(calls, action)
			}
			calls = append(calls, retiring[turnOf(action)]...)
			calls = append(calls, retiring[TurnKey{Agent: action.GetAgent(), Session: action.GetSession()}]...)
			calls = append(calls, Call{Op: Read, Start: never - 2, End: never - 1, Resolution: action.GetResolution()})
			if !porcupine.CheckOperations(model, operations(calls, verdictOf(action.GetResolution()))) {
				broken("no order explains the calls on %s:%s", action.GetId(), describe(calls))
			}
		}
	})
}

const never = math.MaxInt64

// operations leaves a call with an unknown outcome open for ever. Each such call doubles the search, so it drops
// those that cannot have had an effect: the ones that lost, and the repeats of one that is open already.
func operations(calls []Call, final verdict) (open []porcupine.Operation) {
	earliest := map[race]int{}
	for _, call := range calls {
		operation := porcupine.Operation{Input: call, Call: int64(call.Start), Return: int64(call.End)}
		if call.Unknown() {
			operation.Return = never
			if i, repeated := earliest[wonBy(call)]; repeated {
				open[i].Call = min(open[i].Call, operation.Call)
				continue
			}
			if wonBy(call).verdict != final {
				continue
			}
			earliest[wonBy(call)] = len(open)
		}
		open = append(open, operation)
	}
	return open
}

// verdict is what a caller chooses of a resolution. It is zero while the action is pending.
type verdict struct {
	retired         bool
	decision        supervisev1.DecisionKind
	by, input, note string
}

func verdictOf(resolution *supervisev1.Resolution) verdict {
	if resolution.GetOutcome() == supervisev1.Outcome_OUTCOME_RETIRED {
		return verdict{retired: true}
	}
	return verdict{decision: resolution.GetDecision(), by: resolution.GetBy(), input: resolution.GetInputJson(), note: resolution.GetNote()}
}

// race is the state of one action. key is the winner's idempotency key.
type race struct {
	verdict
	key string
}

func wonBy(call Call) race {
	switch {
	case call.Op == ruling:
		return race{verdict: verdictOf(call.Resolution)}
	case call.Op != Decide:
		return race{verdict{retired: true}, call.Key}
	case call.Decision.GetApprove() != nil:
		return race{verdict{decision: supervisev1.DecisionKind_DECISION_KIND_APPROVE, by: call.By, input: call.Decision.GetApprove().GetInputJson()}, call.Key}
	}
	return race{verdict{decision: supervisev1.DecisionKind_DECISION_KIND_REJECT, by: call.By, note: call.Decision.GetReject().GetNote()}, call.Key}
}

func (r race) step(call Call) (possible bool, next race) {
	if call.Op == Read {
		return verdictOf(call.Resolution) == r.verdict, r
	}
	first := r == race{}
	if first {
		r = wonBy(call)
	}
	wins := first || call.Key != "" && r == wonBy(call)
	return call.Unknown() || wins == (call.Code == "") && verdictOf(call.Resolution) == r.verdict, r
}

func describe(calls []Call) string {
	var lines strings.Builder
	for _, call := range calls {
		fmt.Fprintf(&lines, "\n  %v to %v: %s {%v} by %q with key %q: %q {%v}",
			call.Start, call.End, call.Op, call.Decision, call.By, call.Key, call.Code, call.Resolution)
	}
	return lines.String()
}
