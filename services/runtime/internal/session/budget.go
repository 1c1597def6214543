package session

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/shopspring/decimal"
	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// maxRejections is how often one call is put before people who reject it. More than once, since a note such as
// "run the tests first" invites the same call later.
const maxRejections = 3

// Tightest returns the limits that keep within both of two sets. Zero is no limit.
func Tightest(a, b *runtimev1.Usage) *runtimev1.Usage {
	if b == nil {
		return a
	}
	least := func(a, b int64) int64 { return min(cmp.Or(a, b), cmp.Or(b, a)) }
	both := &runtimev1.Usage{
		Requests: least(a.Requests, b.Requests), ToolCalls: least(a.ToolCalls, b.ToolCalls), InputTokens: least(a.InputTokens, b.InputTokens),
		OutputTokens: least(a.OutputTokens, b.OutputTokens), TotalTokens: least(a.TotalTokens, b.TotalTokens), CostUsd: cmp.Or(a.CostUsd, b.CostUsd),
	}
	if b.CostUsd != "" && dollars(b.CostUsd).LessThan(dollars(both.CostUsd)) {
		both.CostUsd = b.CostUsd
	}
	return both
}

func dollars(amount string) decimal.Decimal { return decimal.RequireFromString(cmp.Or(amount, "0")) }

func breachOf(axis runtimev1.Axis, limit, observed int64) *runtimev1.Breach {
	return &runtimev1.Breach{Axis: axis, Limit: strconv.FormatInt(limit, 10), Observed: strconv.FormatInt(observed, 10)}
}

// Exhausted returns the limit, if any, that forbids another call of a model.
func Exhausted(meter *runtimev1.Meter, limits *runtimev1.Usage) *runtimev1.Breach {
	if requests := meter.GetUsed().GetRequests(); meter.GetDue() == nil && requests >= limits.Requests {
		return breachOf(runtimev1.Axis_AXIS_REQUESTS, limits.Requests, requests)
	}
	return cmp.Or(meter.GetDue(), Overspent(meter.GetUsed(), limits))
}

// Overspent returns the first limit on tokens or cost that has been passed.
func Overspent(used, limits *runtimev1.Usage) *runtimev1.Breach {
	switch {
	case limits.InputTokens > 0 && used.GetInputTokens() > limits.InputTokens:
		return breachOf(runtimev1.Axis_AXIS_INPUT_TOKENS, limits.InputTokens, used.InputTokens)
	case limits.OutputTokens > 0 && used.GetOutputTokens() > limits.OutputTokens:
		return breachOf(runtimev1.Axis_AXIS_OUTPUT_TOKENS, limits.OutputTokens, used.OutputTokens)
	case limits.TotalTokens > 0 && used.GetTotalTokens() > limits.TotalTokens:
		return breachOf(runtimev1.Axis_AXIS_TOTAL_TOKENS, limits.TotalTokens, used.TotalTokens)
	case limits.CostUsd != "" && dollars(used.GetCostUsd()).GreaterThan(dollars(limits.CostUsd)):
		return &runtimev1.Breach{Axis: runtimev1.Axis_AXIS_COST_USD, Limit: limits.CostUsd, Observed: used.CostUsd}
	}
	return nil
}

// plus returns a new meter, with more used.
func plus(meter *runtimev1.Meter, more *runtimev1.Usage) *runtimev1.Meter {
	used := meter.GetUsed()
	sum := &runtimev1.Usage{
		Requests: used.GetRequests() + more.GetRequests(), ToolCalls: used.GetToolCalls() + more.GetToolCalls(), CostUsd: used.GetCostUsd(),
		InputTokens: used.GetInputTokens() + more.GetInputTokens(), OutputTokens: used.GetOutputTokens() + more.GetOutputTokens(),
	}
	sum.TotalTokens = sum.InputTokens + sum.OutputTokens
	if more.GetCostUsd() != "" {
		sum.CostUsd = dollars(sum.CostUsd).Add(dollars(more.CostUsd)).String()
	}
	return &runtimev1.Meter{Used: sum, Ceiling: meter.GetCeiling(), Rejected: slices.Clip(meter.GetRejected()), Due: meter.GetDue()}
}

func setMeter(tx *journal.Tx, meter *runtimev1.Meter) {
	tx.Emit(&runtimev1.Metered{TurnId: tx.Session.Turn.Id, Meter: meter})
}

// Spend adds to what the turn has used.
func Spend(tx *journal.Tx, more *runtimev1.Usage) { setMeter(tx, plus(tx.Session.Turn.Meter, more)) }

// Admit counts a reply's calls, and the requests that are not yet recorded. From the first call that passes a limit on,
// the calls come back refused. It returns the breach if none is left to run; otherwise the next request meets it.
func Admit(tx *journal.Tx, limits *runtimev1.Usage, requests int64, proposals []Proposal) ([]Proposal, *runtimev1.Breach) {
	if requests == 0 && len(proposals) == 0 {
		return nil, nil
	}
	meter, admitted := plus(tx.Session.Turn.Meter, &runtimev1.Usage{Requests: requests}), 0
	for _, proposal := range proposals {
		if meter.Due = cmp.Or(meter.Due, oneTooMany(meter, limits, proposal.Call)); meter.Due != nil {
			break
		}
		admitted++
		meter.Used.ToolCalls++
	}
	setMeter(tx, meter)
	if admitted == len(proposals) {
		return proposals, nil
	}
	judged := slices.Clone(proposals[:admitted])
	for _, proposal := range proposals[admitted:] {
		call := proto.CloneOf(proposal.Call)
		call.Verdict, call.Rule = runtimev1.Verdict_VERDICT_DENY, Breached(meter.Due).Error
		judged = append(judged, Proposal{Call: call})
	}
	if admitted > 0 {
		return judged, nil
	}
	return judged, meter.Due
}

func oneTooMany(meter *runtimev1.Meter, limits *runtimev1.Usage, call *runtimev1.Call) *runtimev1.Breach {
	if meter.Used.ToolCalls >= limits.ToolCalls {
		return breachOf(runtimev1.Axis_AXIS_TOOL_CALLS, limits.ToolCalls, meter.Used.ToolCalls)
	}
	var rejections int64
	for _, mark := range meter.Rejected {
		if mark == markOf(call.Fingerprint) {
			rejections++
		}
	}
	if rejections >= maxRejections && call.Verdict == runtimev1.Verdict_VERDICT_ASK {
		return breachOf(runtimev1.Axis_AXIS_REJECTIONS, maxRejections, rejections)
	}
	return nil
}

func markOf(fingerprint []byte) uint64 {
	var start [8]byte
	copy(start[:], fingerprint)
	return binary.BigEndian.Uint64(start[:])
}

func countRejection(tx *journal.Tx, fingerprint []byte) {
	meter := plus(tx.Session.Turn.Meter, nil)
	meter.Rejected = append(meter.Rejected, markOf(fingerprint))
	setMeter(tx, meter)
}

// handedOn returns the counters for a handoff, which must not be a way out of the limits.
func handedOn(meter *runtimev1.Meter, limits *runtimev1.Usage) *runtimev1.Meter {
	next := plus(meter, nil)
	next.Ceiling = limits
	return next
}

// takeBack gives a parent the counters as its sub-agent left them, and the sub-agent's breach.
func takeBack(tx *journal.Tx, meter *runtimev1.Meter, breach *runtimev1.Breach) {
	setMeter(tx, meter)
	if breach != nil {
		End(tx, Breached(breach))
	}
}

// Breached is the ending of a turn that has run into a limit.
func Breached(breach *runtimev1.Breach) Ending {
	cause := fmt.Sprintf("the model asked again for a call that was rejected %s times", breach.Observed)
	if breach.Axis != runtimev1.Axis_AXIS_REJECTIONS {
		// The axes are numbered as the fields of Usage, whose JSON names are the plan's keys.
		key := (*runtimev1.Usage)(nil).ProtoReflect().Descriptor().Fields().Get(int(breach.Axis) - 1).JSONName()
		cause = fmt.Sprintf("budget.%s is %s, and the turn has used %s", key, breach.Limit, breach.Observed)
	}
	ending := Failed(cause)
	ending.Breach = breach
	return ending
}
