package engine

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// propose judges a call by the plan that the turn began with.
func (r *run) propose(call harness.Call) session.Proposal {
	input, err := exactjson.Compact("input", string(call.Input), limits.Input)
	if err != nil {
		// What is not exact JSON is kept as a string, so that no one reads it as the call's meaning.
		input = string(exactjson.Encode(session.CleanPrompt(string(call.Input))))
	}
	if err := cmp.Or(err, limits.RequiredName("tool", call.Tool), limits.Size("schema", string(call.Schema), limits.Schema)); err != nil {
		call.Invalid = fault.From(err).Message
	}
	judged := &runtimev1.Call{
		StepId: ids.New("c"), Tool: cmp.Or(strings.ToValidUTF8(call.Tool, "\ufffd"), "unknown"), InputJson: input,
		ReadOnly: call.ReadOnly, Question: call.Question,
		// A grant must not outlive the plan that it was given under, which says where the call runs.
		Fingerprint: session.Fingerprint(strconv.FormatInt(r.turn.Plan, 10), r.info.Cwd, call.Tool, input),
	}
	if call.Invalid != "" {
		judged.Verdict, judged.Rule = runtimev1.Verdict_VERDICT_DENY, session.CleanPrompt(call.Invalid)
		judged.Invalid = true
	} else if name, lacks := r.instance.plan.WithoutTool(r.turn.Lineage.GetSubagents(), call.Tool); lacks {
		judged.Verdict, judged.Rule = runtimev1.Verdict_VERDICT_DENY, "subagents."+name+".tools"
	} else {
		judged.Verdict, judged.Rule = r.instance.plan.Gate(call)
		judged.Rule = session.CleanPrompt(judged.Rule) // It may quote the input.
	}
	if judged.Verdict != runtimev1.Verdict_VERDICT_ASK {
		return session.Proposal{Call: judged}
	}
	var diff string
	if call.Preview != nil {
		diff, judged.Basis = call.Preview()
	}
	action := &supervisev1.PendingAction{
		Id: ids.New("p"), TurnId: r.turn.Id, InputId: judged.StepId, Origin: r.prompt.Origin,
		Prompt:     cmp.Or(session.CleanPrompt(call.Prompt), "Allow "+call.Tool+"?"),
		Action:     &supervisev1.Action{Tool: call.Tool, InputJson: input, CallId: judged.StepId},
		SchemaJson: string(call.Schema), Editable: call.Editable || call.Question, Diff: session.CleanPrompt(diff),
	}
	return session.Proposal{Call: judged, Request: session.Request(action, r.prompt.Principal, r.instance.plan.Approvals, nil)}
}

// takeGrant returns the unspent step, if any, that an earlier run left permitted for the identical call.
func (r *run) takeGrant(fingerprint []byte) string {
	r.viewing.Lock()
	defer r.viewing.Unlock()
	turn := r.view.Load().session.Turn
	for i, grant := range r.grants {
		if bytes.Equal(grant.Fingerprint, fingerprint) && journal.Step(turn, grant.Id).GetPhase() == runtimev1.Phase_PHASE_PERMITTED {
			r.grants = slices.Delete(r.grants, i, i+1)
			return grant.Id
		}
	}
	return ""
}
