package audit

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
)

// inlineBytes is the size up to which a value appears beside its hash.
const inlineBytes = 8 << 10

// audited passes over the commonest events that make no entry. entriesOf has the last word.
func audited(event *runtimev1.Event) bool {
	switch kind := event.GetKind().(type) {
	case *runtimev1.Event_TurnSubmitted, *runtimev1.Event_TurnStarted, *runtimev1.Event_TurnAssigned, *runtimev1.Event_QueueChanged,
		*runtimev1.Event_Steered, *runtimev1.Event_NotesDelivered, *runtimev1.Event_WatchReported, *runtimev1.Event_HarnessSaved, *runtimev1.Event_Metered:
		return false
	case *runtimev1.Event_ContextFolded:
		return kind.ContextFolded.GetCompaction() != nil
	case *runtimev1.Event_ModelReplied:
		return len(kind.ModelReplied.GetCalls()) > 0
	case *runtimev1.Event_TurnEnded:
		return kind.TurnEnded.GetStatus() == runtimev1.TurnStatus_TURN_STATUS_CANCELLED || kind.TurnEnded.GetHandoff() != nil ||
			kind.TurnEnded.GetBreach() != nil
	}
	return true
}

// entriesOf appends what a journal entry adds to the log, without seqs.
func entriesOf(entries []*auditv1.Entry, source *runtimev1.Entry) []*auditv1.Entry {
	add := func(entry *auditv1.Entry) {
		if entry != nil {
			entry.At, entry.Tenant, entry.LogId = source.GetAt(), source.GetTenant(), source.GetEra()
			entry.Agent, entry.Session = cmp.Or(entry.Agent, source.GetAgent()), cmp.Or(entry.Session, source.GetSession())
			entries = append(entries, entry)
		}
	}
	for _, event := range source.GetEvents() {
		if !audited(event) {
			continue
		}
		add(teamEntry(source.GetAgent(), event))
		add(entryOf(event))
		add(pauseEntry(source, event))
		for _, call := range event.GetModelReplied().GetCalls() {
			add(ruling(event.GetModelReplied().GetTurnId(), call))
		}
	}
	return entries
}

func entryOf(event *runtimev1.Event) *auditv1.Entry {
	switch kind := event.GetKind().(type) {
	case *runtimev1.Event_Parked:
		return request(kind.Parked)
	case *runtimev1.Event_Resolved:
		return resolution(kind.Resolved)
	case *runtimev1.Event_Advanced:
		return advance(kind.Advanced)
	case *runtimev1.Event_DecisionRefused:
		return refusal(kind.DecisionRefused)
	case *runtimev1.Event_StepBegun:
		step := kind.StepBegun
		return &auditv1.Entry{TurnId: step.GetTurnId(), PendingId: step.GetPendingId(), CallId: step.GetStepId(),
			Kind: &auditv1.Entry_ExecutionBegun{ExecutionBegun: execution(step)}}
	case *runtimev1.Event_StepFinished:
		return finish(kind.StepFinished)
	case *runtimev1.Event_Noticed:
		return &auditv1.Entry{TurnId: kind.Noticed.GetTurnId(), Kind: &auditv1.Entry_SandboxNotice{SandboxNotice: kind.Noticed.GetNotice()}}
	case *runtimev1.Event_SandboxUsed:
		return sandboxCall(kind.SandboxUsed)
	case *runtimev1.Event_TurnEnded:
		if breach := kind.TurnEnded.GetBreach(); breach != nil {
			return &auditv1.Entry{TurnId: kind.TurnEnded.GetTurnId(), Kind: &auditv1.Entry_UsageLimitExceeded{UsageLimitExceeded: breach}}
		}
		if kind.TurnEnded.GetStatus() != runtimev1.TurnStatus_TURN_STATUS_CANCELLED {
			return nil
		}
		return &auditv1.Entry{Actor: kind.TurnEnded.GetBy(), TurnId: kind.TurnEnded.GetTurnId(),
			Kind: &auditv1.Entry_TurnCancelled{TurnCancelled: &auditv1.Cancellation{Message: kind.TurnEnded.GetError()}}}
	case *runtimev1.Event_ContextFolded:
		return &auditv1.Entry{TurnId: kind.ContextFolded.GetTurnId(),
			Kind: &auditv1.Entry_ContextCompacted{ContextCompacted: kind.ContextFolded.GetCompaction()}}
	case *runtimev1.Event_SessionReset:
		return &auditv1.Entry{Actor: kind.SessionReset.GetBy(), Kind: &auditv1.Entry_SessionReset{SessionReset: &auditv1.Mark{}}}
	case *runtimev1.Event_PlanApplied:
		return &auditv1.Entry{Actor: kind.PlanApplied.GetBy(),
			Kind: &auditv1.Entry_PlanApplied{PlanApplied: &auditv1.PlanChange{Plan: content(kind.PlanApplied.GetPlanJson())}}}
	case *runtimev1.Event_AgentDeleted:
		return &auditv1.Entry{Actor: kind.AgentDeleted.GetBy(), Kind: &auditv1.Entry_PlanDeleted{PlanDeleted: &auditv1.Mark{}}}
	case *runtimev1.Event_AgentStarted:
		return &auditv1.Entry{Actor: kind.AgentStarted.GetBy(), Kind: &auditv1.Entry_AgentStarted{AgentStarted: &auditv1.Mark{}}}
	case *runtimev1.Event_AgentStopped:
		return &auditv1.Entry{Actor: kind.AgentStopped.GetBy(), Kind: &auditv1.Entry_AgentStopped{AgentStopped: &auditv1.Mark{}}}
	case *runtimev1.Event_TokenCreated:
		return &auditv1.Entry{Actor: kind.TokenCreated.GetBy(),
			Kind: &auditv1.Entry_TokenCreated{TokenCreated: &auditv1.TokenChange{Token: kind.TokenCreated.GetToken()}}}
	case *runtimev1.Event_TokenRevoked:
		return &auditv1.Entry{Actor: kind.TokenRevoked.GetBy(),
			Kind: &auditv1.Entry_TokenRevoked{TokenRevoked: &auditv1.TokenChange{Token: kind.TokenRevoked.GetToken()}}}
	case *runtimev1.Event_Restored:
		return &auditv1.Entry{Kind: &auditv1.Entry_BackupRestored{BackupRestored: &auditv1.Restore{
			TakenAt: kind.Restored.GetTakenAt(), Retired: kind.Restored.GetRetired(), KeptPending: kind.Restored.GetKeptPending(),
			PreviousLogId: kind.Restored.GetPrevious(),
		}}}
	}
	return nil
}

func request(parked *runtimev1.Parked) *auditv1.Entry {
	pending := parked.GetPending()
	asked := &auditv1.Request{
		Prompt: pending.GetPrompt(), Tool: pending.GetAction().GetTool(), Input: content(pending.GetAction().GetInputJson()),
		Schema: content(pending.GetSchemaJson()), Answerers: parked.GetAnswerers(),
		Quorum: pending.Quorum, ExpiresAt: pending.GetExpiresAt(), Excluded: pending.GetExcluded(),
		Supersedes: pending.GetSupersedes(), EscalatedTo: pending.GetEscalatedTo(),
	}
	if o := pending.GetOrigin(); o != nil {
		asked.Origin = &supervisev1.PendingOrigin{Source: o.GetSource(), Kind: o.GetKind(), ChannelId: o.GetChannelId(), ThreadId: o.GetThreadId(), User: o.GetUser()}
	}
	return &auditv1.Entry{Actor: parked.GetAsker(), TurnId: pending.GetTurnId(), PendingId: pending.GetId(),
		CallId: pending.GetAction().GetCallId(), Kind: &auditv1.Entry_RequestCreated{RequestCreated: asked}}
}

func resolution(resolved *runtimev1.Resolved) *auditv1.Entry {
	how := resolved.GetResolution()
	entry := &auditv1.Entry{Actor: how.GetBy(), TurnId: resolved.GetTurnId(), PendingId: resolved.GetPendingId()}
	if how.GetOutcome() == supervisev1.Outcome_OUTCOME_ANSWERED {
		entry.Kind = &auditv1.Entry_RequestDecided{RequestDecided: &auditv1.Decision{
			Decision: how.GetDecision(), Input: content(how.GetInputJson()), Note: how.GetNote(), ForSession: how.ForSession, Reason: how.GetReason(),
		}}
	} else {
		entry.Kind = &auditv1.Entry_RequestRetired{RequestRetired: &auditv1.Retirement{Reason: how.GetReason(), SupersededBy: how.GetSupersededBy()}}
	}
	return entry
}

func refusal(refused *runtimev1.DecisionRefused) *auditv1.Entry {
	return &auditv1.Entry{
		Actor: refused.GetBy(), Agent: refused.GetAgent(), Session: refused.GetSession(), TurnId: refused.GetTurnId(), PendingId: refused.GetPendingId(),
		Kind: &auditv1.Entry_DecisionRefused{DecisionRefused: &auditv1.Refusal{
			Decision: refused.GetDecision(), Cause: refused.GetCause(), Message: refused.GetMessage(),
		}},
	}
}

func sandboxCall(use *runtimev1.SandboxUse) *auditv1.Entry {
	call := &auditv1.SandboxCall{Id: use.GetId(), Operation: use.GetOperation(), Input: content(use.GetInputJson()), Outcome: use.GetOutcome()}
	if call.Outcome == "" {
		return &auditv1.Entry{Actor: use.GetBy(), Kind: &auditv1.Entry_SandboxCallBegun{SandboxCallBegun: call}}
	}
	return &auditv1.Entry{Actor: use.GetBy(), Kind: &auditv1.Entry_SandboxCallFinished{SandboxCallFinished: call}}
}

// ruling is nil for a call that goes to a person, since its request is logged.
func ruling(turnID string, call *runtimev1.Call) *auditv1.Entry {
	allowed := call.GetVerdict() == runtimev1.Verdict_VERDICT_ALLOW
	if !allowed && call.GetVerdict() != runtimev1.Verdict_VERDICT_DENY {
		return nil
	}
	ruled := &auditv1.Ruling{Tool: call.GetTool(), Input: content(call.GetInputJson()), Rule: call.GetRule()}
	entry := &auditv1.Entry{TurnId: turnID, CallId: call.GetStepId(), Kind: &auditv1.Entry_CallDenied{CallDenied: ruled}}
	if allowed {
		entry.Kind = &auditv1.Entry_CallAllowed{CallAllowed: ruled}
	}
	return entry
}

// step is what StepBegun and StepFinished share.
type step interface {
	GetTool() string
	GetInputSha256() []byte
	GetExecutor() runtimev1.Executor
}

func execution(of step) *auditv1.Execution {
	// The two enums have the same values.
	return &auditv1.Execution{Tool: of.GetTool(), InputSha256: hex.EncodeToString(of.GetInputSha256()), Executor: auditv1.Executor(of.GetExecutor())}
}

// finish is nil for a call that was refused: its ruling, decision or retirement says it all.
func finish(step *runtimev1.StepFinished) *auditv1.Entry {
	run := execution(step)
	switch step.GetOutcome() {
	case runtimev1.StepOutcome_STEP_OUTCOME_REFUSED:
		return nil
	case runtimev1.StepOutcome_STEP_OUTCOME_DONE:
		run.Outcome = auditv1.Outcome_OUTCOME_DONE
	case runtimev1.StepOutcome_STEP_OUTCOME_ERROR:
		run.Outcome = auditv1.Outcome_OUTCOME_ERROR
	case runtimev1.StepOutcome_STEP_OUTCOME_NOT_RUN:
		run.Outcome = auditv1.Outcome_OUTCOME_NOT_RUN
	default:
		run.Outcome = auditv1.Outcome_OUTCOME_UNKNOWN
	}
	if run.Result = content(step.GetResultJson()); step.GetConfidential() && run.Result != nil {
		run.Result.ValueJson = ""
	}
	return &auditv1.Entry{TurnId: step.GetTurnId(), PendingId: step.GetPendingId(), CallId: step.GetStepId(),
		Kind: &auditv1.Entry_ExecutionFinished{ExecutionFinished: run}}
}

// content names a value by its hash. Text that is not sound JSON, such as the input of a call that was denied for
// a duplicate key, is left out like a large value, so that it cannot spoil its line.
func content(text string) *auditv1.Content {
	if text == "" {
		return nil
	}
	hash := sha256.Sum256([]byte(text))
	named := &auditv1.Content{Sha256: hex.EncodeToString(hash[:]), Size: uint32(len(text))}
	if value, err := exactjson.Compact("value", text, inlineBytes); err == nil {
		named.ValueJson = value
	}
	return named
}
