package view

import (
	"cmp"
	"fmt"
	"strings"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	"github.com/reins-dev/reins/internal/safetext"
)

const detailWidth = 80

// Kind names an audit entry as REST does.
func Kind(entry *auditv1.Entry) string {
	fields := entry.ProtoReflect()
	field := fields.WhichOneof(fields.Descriptor().Oneofs().ByName("kind"))
	if field == nil {
		return "unknown"
	}
	return strings.Replace(string(field.Name()), "_", ".", 1)
}

// Entry writes an audit entry on one line.
func (p *Printer) Entry(entry *auditv1.Entry) {
	by := pair("by", entry.GetActor())
	if entry.GetRecorded() != nil {
		by = "recorded-" + by
	}
	p.Line(Plain, "%4d  %s  %-18s  %s", entry.GetSeq(), Time(entry.GetAt()), Kind(entry),
		join(by, pair("agent", entry.GetAgent()), pair("id", entry.GetPendingId()), Detail(entry)))
}

// pair quotes a name that could pass for two.
func pair(key, value string) string {
	if value == "" {
		return ""
	}
	return key + "=" + Shell(value)
}

// Detail says briefly what an audit entry holds.
func Detail(entry *auditv1.Entry) string {
	if ruling := cmp.Or(entry.GetCallAllowed(), entry.GetCallDenied()); ruling != nil {
		return join(pair("rule", ruling.GetRule()), Call(ruling.GetTool(), content(ruling.GetInput()), detailWidth))
	}
	if run := cmp.Or(entry.GetExecutionBegun(), entry.GetExecutionFinished()); run != nil {
		return join(run.GetTool(), Enum(run.GetOutcome()))
	}
	if token := cmp.Or(entry.GetTokenCreated(), entry.GetTokenRevoked()).GetToken(); token != nil {
		return join(token.GetId(), pair("name", token.GetName()), pair("scopes", strings.Join(token.GetScopes(), ",")))
	}
	switch kind := entry.GetKind().(type) {
	case *auditv1.Entry_RequestCreated:
		if request := kind.RequestCreated; request.GetTool() != "" {
			return Call(request.GetTool(), content(request.GetInput()), detailWidth)
		}
		return safetext.Cut("question: "+kind.RequestCreated.GetPrompt(), detailWidth)
	case *auditv1.Entry_RequestDecided:
		decision, span := kind.RequestDecided, ""
		if decision.GetForSession() {
			span = "for the session"
		}
		return join(Enum(decision.GetDecision()), span, Enum(decision.GetReason()),
			safetext.Cut(join(labelled("with", content(decision.GetInput())), labelled("note:", decision.GetNote())), detailWidth))
	case *auditv1.Entry_DecisionRefused:
		return join(Enum(kind.DecisionRefused.GetDecision())+":", safetext.Cut(kind.DecisionRefused.GetMessage(), detailWidth))
	case *auditv1.Entry_TurnInterrupted:
		return join(Enum(kind.TurnInterrupted.GetType()), pair("checkpoint", kind.TurnInterrupted.GetCheckpoint()))
	case *auditv1.Entry_TurnResumed:
		return pair("checkpoint", kind.TurnResumed.GetFromCheckpoint())
	case *auditv1.Entry_SubagentInvoked:
		return pair("subagent", kind.SubagentInvoked.GetSubAgent())
	case *auditv1.Entry_AgentHandoff:
		return join(pair("from", kind.AgentHandoff.GetFrom()), pair("to", kind.AgentHandoff.GetTo()))
	case *auditv1.Entry_MemoryRecall:
		return fmt.Sprintf("%s hits=%d", pair("namespace", kind.MemoryRecall.GetNamespace()), kind.MemoryRecall.GetHits())
	case *auditv1.Entry_ToolErrorTerminal:
		return join(pair("tool", kind.ToolErrorTerminal.GetTool()), pair("error", kind.ToolErrorTerminal.GetErrorKind()))
	case *auditv1.Entry_EventsDropped:
		return fmt.Sprintf("count=%d", kind.EventsDropped.GetCount())
	case *auditv1.Entry_RequestRetired:
		return join(Enum(kind.RequestRetired.GetReason()), pair("edit", kind.RequestRetired.GetSupersededBy()))
	case *auditv1.Entry_RequestVoted:
		return fmt.Sprintf("vote %d", len(kind.RequestVoted.GetApprovers()))
	case *auditv1.Entry_RequestEscalated:
		return "to " + answerers(kind.RequestEscalated.GetAnswerers())
	case *auditv1.Entry_SandboxNotice:
		return safetext.Cut(join(kind.SandboxNotice.GetCause(), kind.SandboxNotice.GetSubject()), detailWidth)
	case *auditv1.Entry_SandboxCallBegun:
		return safetext.Cut(join(kind.SandboxCallBegun.GetOperation(), content(kind.SandboxCallBegun.GetInput())), detailWidth)
	case *auditv1.Entry_SandboxCallFinished:
		return safetext.Cut(join(kind.SandboxCallFinished.GetOperation(), kind.SandboxCallFinished.GetOutcome()), detailWidth)
	case *auditv1.Entry_TurnCancelled:
		return safetext.Cut(kind.TurnCancelled.GetMessage(), detailWidth)
	case *auditv1.Entry_ContextCompacted:
		fold := kind.ContextCompacted
		return fmt.Sprintf("%d characters to %d (%s)", fold.GetDroppedChars(), fold.GetRetainedChars(), fold.GetCause())
	case *auditv1.Entry_UsageLimitExceeded:
		breach := kind.UsageLimitExceeded
		return join(Enum(breach.GetAxis()), pair("limit", breach.GetLimit()), pair("observed", breach.GetObserved()))
	case *auditv1.Entry_SessionReset:
		return pair("session", entry.GetSession())
	case *auditv1.Entry_BackupRestored:
		return fmt.Sprintf("taken %s, %d retired", Time(kind.BackupRestored.GetTakenAt()), kind.BackupRestored.GetRetired())
	}
	return ""
}

func content(value *auditv1.Content) string {
	if value == nil || value.GetValueJson() != "" {
		return value.GetValueJson()
	}
	return fmt.Sprintf("(%d bytes, SHA-256 %s)", value.GetSize(), value.GetSha256())
}
