package client

import (
	"encoding/json"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// Recorder puts the events of one session into a sink. Its methods return at once, and may be called concurrently.
type Recorder struct {
	sink                   *Sink
	agent, session, turnID string
}

// For returns the recorder of an agent's session. Either may be empty.
func (s *Sink) For(agent, session string) Recorder {
	return Recorder{sink: s, agent: agent, session: session}
}

// Turn returns a recorder whose events also name a turn.
func (r Recorder) Turn(id string) Recorder {
	r.turnID = id
	return r
}

func (r Recorder) add(event *auditv1.Event) {
	event.Agent, event.Session, event.TurnId = r.agent, r.session, r.turnID
	r.sink.add(event)
}

// SubAgentInvoked records that a sub-agent was given a task, in a session of its own.
func (r Recorder) SubAgentInvoked(subAgent, subSession string) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_SubagentInvoked{SubagentInvoked: &auditv1.SubAgentInvoked{SubAgent: subAgent, SubSession: subSession}}})
}

// AgentHandoff records that a conversation went to another agent. from is empty when a router picked the first.
func (r Recorder) AgentHandoff(from, to string) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_AgentHandoff{AgentHandoff: &auditv1.AgentHandoff{From: from, To: to}}})
}

// Interrupted records a pause. Only the layer that causes it calls this, and not those that pass it on.
func (r Recorder) Interrupted(why auditv1.InterruptionType, checkpoint string, payload json.RawMessage) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_TurnInterrupted{TurnInterrupted: &auditv1.Interruption{
		Type: why, Checkpoint: checkpoint, PayloadJson: string(payload),
	}}})
}

// Resumed records that a run went on from a pause's checkpoint, or afresh if that is empty.
func (r Recorder) Resumed(fromCheckpoint string) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_TurnResumed{TurnResumed: &auditv1.Resumed{FromCheckpoint: fromCheckpoint}}})
}

// MemoryRecall records how many records a search of memory found, and not what they hold.
func (r Recorder) MemoryRecall(tier, namespace string, hits uint32) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_MemoryRecall{MemoryRecall: &auditv1.MemoryRecall{Tier: tier, Namespace: namespace, Hits: hits}}})
}

// UsageLimitExceeded records that a limit ended a turn. The amounts are exact decimals, such as "5.00".
func (r Recorder) UsageLimitExceeded(axis runtimev1.Axis, limit, observed string) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_UsageLimitExceeded{UsageLimitExceeded: &runtimev1.Breach{Axis: axis, Limit: limit, Observed: observed}}})
}

// ContextCompacted records why part of a conversation was left out of what the model is sent, and how much.
func (r Recorder) ContextCompacted(cause string, droppedChars, retainedChars int64) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_ContextCompacted{ContextCompacted: &runtimev1.Compaction{
		Cause: cause, DroppedChars: droppedChars, RetainedChars: retainedChars,
	}}})
}

// ToolErrorTerminal records that a tool's failure ended a turn.
func (r Recorder) ToolErrorTerminal(errorKind, tool string) {
	r.add(&auditv1.Event{Kind: &auditv1.Event_ToolErrorTerminal{ToolErrorTerminal: &auditv1.ToolErrorTerminal{Tool: tool, ErrorKind: errorKind}}})
}
