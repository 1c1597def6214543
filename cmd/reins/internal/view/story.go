package view

import (
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/question"
)

const callWidth = 120

// Story tells an agent's events as they come.
type Story struct {
	out      *Printer
	calls    map[string]*supervisev1.Action
	requests map[string]*supervisev1.PendingAction
	// untold calls wait for Flush, so that one that parks is shown once, as its request.
	untold []string
}

// NewStory returns a story that has not begun.
func NewStory(out *Printer) *Story {
	return &Story{out: out, calls: map[string]*supervisev1.Action{}, requests: map[string]*supervisev1.PendingAction{}}
}

// Flush announces the calls that are under way. Call it when no event has come for a moment.
func (s *Story) Flush() {
	for _, id := range s.untold {
		if call := s.calls[id]; call != nil {
			s.out.Line(Dim, "→ %s", Call(call.GetTool(), call.GetInputJson(), callWidth))
		}
	}
	s.untold = nil
}

func (s *Story) told(callID string) {
	for i, id := range s.untold {
		if id == callID {
			s.untold[i] = ""
		}
	}
}

// Tell writes an event.
func (s *Story) Tell(event *runtimev1.AgentEvent) {
	switch change := event.GetChange().(type) {
	case *runtimev1.AgentEvent_TurnSubmitted:
		s.words(join("Prompt", labelled("from", change.TurnSubmitted.GetBy())), Plain, change.TurnSubmitted)
	case *runtimev1.AgentEvent_TurnMessage:
		s.words("Agent", Voice, change.TurnMessage)
	case *runtimev1.AgentEvent_TurnSteered:
		s.words(join("Steered", labelled("by", change.TurnSteered.GetBy())), Plain, change.TurnSteered)
	case *runtimev1.AgentEvent_TurnCall:
		s.calls[change.TurnCall.GetCallId()] = change.TurnCall
		s.untold = append(s.untold, change.TurnCall.GetCallId())
	case *runtimev1.AgentEvent_TurnResult:
		s.result(change.TurnResult)
	case *runtimev1.AgentEvent_RequestCreated:
		pending := change.RequestCreated.GetPending()
		s.requests[pending.GetId()] = pending
		s.told(pending.GetAction().GetCallId())
		s.out.Blank()
		s.out.Request(pending)
	case *runtimev1.AgentEvent_RequestResolved:
		s.resolved(change.RequestResolved)
	case *runtimev1.AgentEvent_SandboxNotice:
		s.out.Line(Alert, "! sandbox: %s", change.SandboxNotice.GetMessage())
	case *runtimev1.AgentEvent_SandboxWatch:
		s.out.Watch(change.SandboxWatch)
	case *runtimev1.AgentEvent_SessionReset:
		s.out.Line(Alert, "! the session was reset")
	case *runtimev1.AgentEvent_TurnEnded:
		s.out.Blank()
		s.out.Line(Dim, "Turn %s %s.", event.GetTurnId(), Enum(change.TurnEnded.GetStatus()))
		s.out.Field("cause", change.TurnEnded.GetError())
		s.out.Handoff(change.TurnEnded.GetHandoff())
	case *runtimev1.AgentEvent_RawFrame:
		s.out.Line(Dim, "%s", change.RawFrame.GetFrameJson())
	}
}

func (s *Story) words(heading string, style Style, words *runtimev1.Words) {
	s.out.Blank()
	s.out.Line(Bold, "%s", heading)
	s.out.Quote(style, words.GetText())
}

func (s *Story) resolved(change *supervisev1.PendingResolved) {
	pending := s.requests[change.GetPendingId()]
	delete(s.requests, change.GetPendingId())
	s.out.Resolved(change.GetPendingId(), pending, change.GetResolution())
	// The result is shown under what really ran.
	if action, edit := pending.GetAction(), change.GetResolution().GetInputJson(); edit != "" && !question.Is(pending) {
		s.calls[action.GetCallId()] = &supervisev1.Action{Tool: action.GetTool(), InputJson: edit}
	}
}

func (s *Story) result(result *runtimev1.StepResult) {
	what := result.GetTool()
	if what == question.Tool && result.GetStatus() == supervisev1.StepStatus_STEP_STATUS_DONE {
		delete(s.calls, result.GetCallId())
		return // The answer was shown with the decision.
	}
	if call := s.calls[result.GetCallId()]; call != nil {
		what = Call(call.GetTool(), call.GetInputJson(), callWidth)
	}
	delete(s.calls, result.GetCallId())
	if result.GetStatus() == supervisev1.StepStatus_STEP_STATUS_DONE {
		s.out.Line(Good, "✓ %s", what)
	} else {
		s.out.Line(Bad, "✗ %s", what)
	}
	s.out.Output(result.GetResultJson())
}

// Handoff says where a conversation goes on, if it was handed off.
func (p *Printer) Handoff(to *runtimev1.Handoff) {
	if to != nil {
		p.Field("handed to", to.GetAgent()+", turn "+to.GetTurnId())
	}
}

// Watch writes a watch's report, under its id if it has one.
func (p *Printer) Watch(report *runtimev1.WatchReport) {
	var name string
	if report.GetWatch() != "" {
		name = "watch " + report.GetWatch() + ": "
	}
	if report.GetReady() {
		p.Line(Dim, "%sready", name)
	}
	for _, change := range report.GetChanges() {
		p.Line(Plain, "%s%-6s %s", name, change.GetType(), change.GetPath())
	}
	if report.GetOverflowed() {
		p.Line(Dim, "%sand more", name)
	}
	if report.GetError() != "" {
		p.Line(Alert, "! %s%s", name, report.GetError())
	}
}
