package session

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// Proposal is a call that the policy has judged, and the request that is shown if it asks.
type Proposal struct {
	Call    *runtimev1.Call
	Request *runtimev1.Parked
}

// Reply records a model's message, and parks each call that asks and that no session grant covers.
func Reply(tx *journal.Tx, text, memo string, ordered bool, proposals []Proposal) {
	reply := &runtimev1.ModelReplied{TurnId: tx.Session.Turn.Id, Text: clean(text, limits.Text), Memo: memo, Ordered: ordered}
	for _, proposal := range proposals {
		call := proposal.Call
		if grant := grantCovering(tx, call.Fingerprint, proposal.Request); grant != nil && call.Verdict == runtimev1.Verdict_VERDICT_ASK {
			call.Verdict, call.Rule = runtimev1.Verdict_VERDICT_ALLOW, fmt.Sprintf("approved for the session by %s on %s", grant.By, grant.PendingId)
		}
		reply.Calls = append(reply.Calls, call)
	}
	tx.Emit(reply)
	for _, proposal := range proposals {
		if proposal.Call.Verdict == runtimev1.Verdict_VERDICT_ASK {
			proposal.Request.Pending.Queued, proposal.Request.Pending.Parent = tx.Session.Queued, tx.Session.Turn.Lineage.GetParent()
			park(tx, proposal.Request)
		}
	}
}

func park(tx *journal.Tx, request *runtimev1.Parked) {
	action := request.Pending
	action.Agent, action.Session = tx.Key.Agent, tx.Key.Session
	action.ParkedAt, action.Status = tx.At, supervisev1.PendingStatus_PENDING_STATUS_PENDING
	if all := request.Answerers; len(all) > 0 {
		action.Answerers = all[len(all)-1]
	}
	if request.Rules != nil {
		startTimers(request)
	}
	tx.Emit(request)
}

// Fingerprint is the same exactly when all the parts are.
func Fingerprint(parts ...string) []byte {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hash.Sum(nil)
}

// ErrNotPermitted refuses to run, or to give a result to, a step that may not run.
var ErrNotPermitted = errors.New("the step is not permitted to run")

// Execution describes one run of a step.
type Execution struct {
	Input    string
	Executor runtimev1.Executor
	// Confidential keeps the result out of the audit log.
	Confidential bool
}

func (e Execution) hash() []byte {
	hash := sha256.Sum256([]byte(e.Input))
	return hash[:]
}

// Harmless reports whether running a step twice does no harm, so that no record need come before it.
func Harmless(step *runtimev1.StepState) bool { return step.GetReadOnly() || step.GetQuestion() }

// Begin spends a step's permission. It is the gate: nothing runs that this has not recorded.
func Begin(tx *journal.Tx, stepID string, run Execution) error {
	step := journal.Step(tx.Session.Turn, stepID)
	if step.GetPhase() != runtimev1.Phase_PHASE_PERMITTED {
		return ErrNotPermitted
	}
	tx.Emit(&runtimev1.StepBegun{
		TurnId: tx.Session.Turn.Id, StepId: stepID, PendingId: step.PendingId, Tool: step.Tool, InputSha256: run.hash(), Executor: run.Executor,
	})
	return nil
}

// Finish records the result of a step that ran, or the refusal of one that may not.
func Finish(tx *journal.Tx, stepID string, run Execution, outcome runtimev1.StepOutcome, result string) error {
	step := journal.Step(tx.Session.Turn, stepID)
	switch phase := step.GetPhase(); {
	case phase == runtimev1.Phase_PHASE_REFUSED:
		abandon(tx, step, "")
	case phase == runtimev1.Phase_PHASE_BEGUN, phase == runtimev1.Phase_PHASE_PERMITTED && Harmless(step):
		finished := finishing(tx, step, outcome, result)
		finished.InputSha256, finished.Executor, finished.Confidential = run.hash(), run.Executor, run.Confidential
		tx.Emit(finished)
	default:
		return ErrNotPermitted
	}
	return nil
}

// Interrupt closes the steps that were running when their runner died.
func Interrupt(tx *journal.Tx) {
	for _, step := range slices.Clone(tx.Session.Turn.Steps) {
		if step.Phase == runtimev1.Phase_PHASE_BEGUN {
			abandon(tx, step, "Reins was interrupted")
		}
	}
}

// abandon closes a step for which no result will come.
func abandon(tx *journal.Tx, step *runtimev1.StepState, because string) {
	outcome, message := runtimev1.StepOutcome_STEP_OUTCOME_REFUSED, step.Refusal
	switch {
	case step.Phase == runtimev1.Phase_PHASE_DELEGATED:
		outcome, message = runtimev1.StepOutcome_STEP_OUTCOME_ERROR, "the sub-agent was stopped: "+because+" first"
	case step.Phase == runtimev1.Phase_PHASE_BEGUN:
		outcome, message = runtimev1.StepOutcome_STEP_OUTCOME_UNKNOWN, "outcome unknown: "+because+" while it ran, and it was not run again"
	case step.Phase == runtimev1.Phase_PHASE_PERMITTED && step.PendingId != "":
		outcome, message = runtimev1.StepOutcome_STEP_OUTCOME_NOT_RUN, "approved, not run: "+because+" first"
	case step.Phase == runtimev1.Phase_PHASE_PERMITTED:
		outcome, message = runtimev1.StepOutcome_STEP_OUTCOME_NOT_RUN, "not run: "+because+" first"
	}
	tx.Emit(finishing(tx, step, outcome, string(exactjson.Error(message))))
}

func finishing(tx *journal.Tx, step *runtimev1.StepState, outcome runtimev1.StepOutcome, result string) *runtimev1.StepFinished {
	return &runtimev1.StepFinished{
		TurnId: tx.Session.Turn.Id, StepId: step.Id, PendingId: step.PendingId, Tool: step.Tool,
		Outcome: outcome, ResultJson: result, InputSha256: step.InputSha256, Executor: step.Executor,
	}
}

// Edited wraps the result of a call that a person changed. The model's own call is never rewritten, so this is
// how it learns what ran.
func Edited(edit *supervisev1.Resolution, result string, failed bool) string {
	failure := ""
	if failed {
		failure = `"error":"the edited call failed",`
	}
	note := exactjson.Encode(cmp.Or(edit.EditedBy, edit.By) + " changed this call's input before it ran")
	return fmt.Sprintf(`{%s"note":%s,"editedInput":%s,"result":%s}`, failure, note, edit.InputJson, cmp.Or(result, "null"))
}

// clean makes an agent's text storable, and says so if it had to cut it.
func clean(text string, most int) string {
	if len(text) > most {
		text = fmt.Sprintf("%s\n[cut: %d more bytes]", text[:most], len(text)-most)
	}
	return strings.ToValidUTF8(text, "\ufffd")
}

// CleanPrompt bounds what a harness asks an approver.
func CleanPrompt(prompt string) string { return clean(prompt, limits.Prompt) }
