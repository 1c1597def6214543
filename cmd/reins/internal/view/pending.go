package view

import (
	"encoding/json/jsontext"
	"fmt"
	"strings"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/internal/safetext"
)

// Summary says in about so many characters what an action asks.
func Summary(pending *supervisev1.PendingAction, most int) string {
	if question.Is(pending) {
		return safetext.Cut("question: "+pending.GetPrompt(), most)
	}
	return Call(pending.GetAction().GetTool(), pending.GetAction().GetInputJson(), most)
}

// Outcome says how an action ended, and by whom.
func Outcome(resolution *supervisev1.Resolution) string {
	text := "retired"
	switch resolution.GetDecision() {
	case supervisev1.DecisionKind_DECISION_KIND_APPROVE:
		text = "approved"
	case supervisev1.DecisionKind_DECISION_KIND_REJECT:
		text = "rejected"
	}
	if resolution.GetForSession() {
		text += " for the session"
	}
	if reason := Enum(resolution.GetReason()); reason != "" {
		text += " (" + reason + ")"
	}
	if by := resolution.GetBy(); by != "" {
		text += " by " + by
	}
	if next := resolution.GetSupersededBy(); next != "" {
		text += ", whose edit is " + next
	}
	return text
}

// Request writes all that an approver must read, and says so if its start has scrolled out of sight.
func (p *Printer) Request(pending *supervisev1.PendingAction) {
	defer p.warnIfScrolled(p.rows)
	p.request(pending)
}

func (p *Printer) warnIfScrolled(start int) {
	const roomForPrompt = 4
	if _, height := p.size(); p.rows-start > height-roomForPrompt {
		p.Say(Alert, "This request is %d lines long. Scroll up to read all of it.", p.rows-start)
	}
}

func (p *Printer) request(pending *supervisev1.PendingAction) {
	action := pending.GetAction()
	wish := "wants to call " + action.GetTool()
	switch {
	case question.Is(pending):
		wish = "asks"
	case action.GetTool() == "shell", action.GetTool() == ExecTool:
		wish = "wants to run"
	case action.GetTool() == "apply_patch", pending.GetDiff() != "":
		wish = "wants to change files"
	}
	p.Line(Alert, "? %s %s", pending.GetAgent(), wish)
	if question.Is(pending) {
		p.Quote(Bold, pending.GetPrompt())
	}
	if action != nil && !onlyAsks(pending) {
		p.proposal(pending)
	}
	if question.Is(pending) {
		p.value("schema", jsontext.Value(pending.GetSchemaJson()))
	} else if !repeats(pending) {
		p.Field("prompt", pending.GetPrompt())
	}
	p.rules(pending)
	p.Field("id", pending.GetId())
}

// onlyAsks reports whether a request is a question whose input is only its own words.
func onlyAsks(pending *supervisev1.PendingAction) bool {
	if !question.Is(pending) {
		return false
	}
	all := members(pending.GetAction().GetInputJson())
	if len(all) != 1 {
		return false
	}
	value, isString := asString(all[0].value)
	return isString && value == pending.GetPrompt()
}

// repeats reports whether a prompt says nothing that the command above it has not.
func repeats(pending *supervisev1.PendingAction) bool {
	command, _, ok := headline(pending.GetAction().GetTool(), pending.GetAction().GetInputJson())
	return ok && (pending.GetPrompt() == "Run: "+command || pending.GetPrompt() == "Run a shell command")
}

// Pending writes a request with where it came from and where it stands.
func (p *Printer) Pending(pending *supervisev1.PendingAction) {
	defer p.warnIfScrolled(p.rows)
	p.request(pending)
	p.Field("session", pending.GetSession())
	p.Field("turn", pending.GetTurnId())
	p.Field("parked", fmt.Sprintf("%s (%s ago)", Time(pending.GetParkedAt()), Age(pending.GetParkedAt())))
	if parent := pending.GetParent(); parent != nil {
		p.Field("sub-agent", parent.GetSubagent()+", called by turn "+parent.GetTurnId()+" of session "+parent.GetSession())
	}
	if origin := pending.GetOrigin(); origin != nil {
		p.Field("origin", join(origin.GetSource(), origin.GetKind(), origin.GetChannelId(), origin.GetThreadId()))
		if user := origin.GetUser(); user != nil {
			vouched := "(not attested)"
			if user.GetAttested() {
				vouched = "(attested)"
			}
			p.Field("from", join(vouched, user.GetId(), user.GetName()))
		}
		p.Field("message", origin.GetText())
	}
	p.Field("answerers", answerers(pending.GetAnswerers()))
	p.Field("escalated to", answerers(pending.GetEscalatedTo()))
	if queued := pending.GetQueued(); queued > 0 {
		p.Field("held turns", fmt.Sprint(queued))
	}
	resolution := pending.GetResolution()
	if resolution == nil {
		p.Field("status", "pending")
		return
	}
	p.Field("status", Outcome(resolution)+" at "+Time(resolution.GetAt()))
	p.given(pending, resolution)
}

// Resolved writes how a request ended. The request is nil if it is not at hand.
func (p *Printer) Resolved(id string, pending *supervisev1.PendingAction, resolution *supervisev1.Resolution) {
	if resolution.GetDecision() == supervisev1.DecisionKind_DECISION_KIND_APPROVE {
		p.Line(Good, "✓ %s %s", id, Outcome(resolution))
	} else {
		p.Line(Bad, "✗ %s %s", id, Outcome(resolution))
	}
	p.given(pending, resolution)
}

func (p *Printer) given(pending *supervisev1.PendingAction, resolution *supervisev1.Resolution) {
	p.Field("note", resolution.GetNote())
	switch input := resolution.GetInputJson(); {
	case input == "":
	case pending == nil:
		p.Input("input", "", input)
	case question.Is(pending):
		p.Input("answer", "", input)
	default:
		p.Line(Dim, "  with this edit")
		p.Input("edit", pending.GetAction().GetTool(), input)
	}
}

// Trace writes a turn's prompt, its steps and its last words.
func (p *Printer) Trace(trace *supervisev1.TurnTrace) {
	defer p.together()()
	p.Line(Bold, "%s", join("Prompt", labelled("from", trace.GetBy())))
	p.Quote(Plain, trace.GetPrompt())
	for i, step := range trace.GetSteps() {
		p.Line(Bold, "Step %d: %s (%s)", i+1, step.GetTool(), Enum(step.GetStatus()))
		p.Input("input", step.GetTool(), step.GetInputJson())
		if step.GetResultJson() != "" {
			p.Line(Dim, "  result")
			p.Output(step.GetResultJson())
		}
	}
	if trace.GetText() != "" {
		p.Line(Bold, "Last words")
		p.Quote(Plain, trace.GetText())
	}
}

// InboxEvent writes a change to the inbox on one line.
func (p *Printer) InboxEvent(event *supervisev1.InboxEvent) {
	at := Time(event.GetAt())
	switch change := event.GetChange().(type) {
	case *supervisev1.InboxEvent_PendingCreated:
		pending := change.PendingCreated.GetPending()
		p.Line(Alert, "%s  %s  %s asks: %s", at, pending.GetId(), pending.GetAgent(), Summary(pending, 80))
	case *supervisev1.InboxEvent_PendingUpdated:
		p.Line(Dim, "%s  %s  held turns: %d", at, change.PendingUpdated.GetPendingId(), change.PendingUpdated.GetQueued())
	case *supervisev1.InboxEvent_PendingVoted:
		p.Line(Plain, "%s  %s  votes: %s", at, change.PendingVoted.GetPendingId(), voters(change.PendingVoted.GetVotes()))
	case *supervisev1.InboxEvent_PendingReminded:
		p.Line(Alert, "%s  %s  still waits", at, change.PendingReminded.GetPendingId())
	case *supervisev1.InboxEvent_PendingEscalated:
		p.Line(Alert, "%s  %s  escalated to %s", at, change.PendingEscalated.GetPendingId(), answerers(change.PendingEscalated.GetEscalatedTo()))
	case *supervisev1.InboxEvent_PendingResolved:
		p.Line(Plain, "%s  %s  %s", at, change.PendingResolved.GetPendingId(), Outcome(change.PendingResolved.GetResolution()))
	}
}

// join puts spaces between the parts that are not empty.
func join(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, " ")
}

func labelled(label, value string) string {
	if value == "" {
		return ""
	}
	return label + " " + value
}
