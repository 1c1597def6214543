package journal

import (
	"slices"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// Parked reports whether a turn can do nothing until a person decides or a sub-agent answers.
func Parked(turn *runtimev1.TurnState) bool {
	steps := turn.GetSteps()
	if turn.GetOrdered() && len(steps) > 0 {
		steps = steps[:1]
	}
	return slices.ContainsFunc(steps, func(step *runtimev1.StepState) bool {
		return step.Phase == runtimev1.Phase_PHASE_PENDING || step.Phase == runtimev1.Phase_PHASE_DELEGATED
	})
}

// WaitsForPerson reports whether a turn is parked for a decision, its own or a sub-agent's.
func WaitsForPerson(turn *runtimev1.TurnState) bool {
	if child := delegating(turn); child != nil {
		return len(child.ChildPendingIds) > 0
	}
	return Parked(turn)
}

func delegating(turn *runtimev1.TurnState) *runtimev1.StepState {
	return find(turn.GetSteps(), func(step *runtimev1.StepState) bool { return step.Phase == runtimev1.Phase_PHASE_DELEGATED })
}

// AllPendingIDs is PendingIDs with those of a sub-agent that is parked.
func AllPendingIDs(turn *runtimev1.TurnState) []string {
	return slices.Concat(delegating(turn).GetChildPendingIds(), PendingIDs(turn))
}

// Owner returns the replica that must run a session's turn now. A parked turn has none.
func Owner(session *runtimev1.SessionState) string {
	if Parked(session.GetTurn()) {
		return ""
	}
	return session.GetTurn().GetRunner()
}

// PendingIDs lists the actions that a turn waits on.
func PendingIDs(turn *runtimev1.TurnState) []string {
	var ids []string
	for _, step := range turn.GetSteps() {
		if step.Phase == runtimev1.Phase_PHASE_PENDING {
			ids = append(ids, step.PendingId)
		}
	}
	return ids
}

// Step returns a turn's open step, or nil.
func Step(turn *runtimev1.TurnState, id string) *runtimev1.StepState {
	return find(turn.GetSteps(), func(step *runtimev1.StepState) bool { return step.Id == id })
}

// StepOfPending returns the open step that waits or waited on an action, or nil.
func StepOfPending(turn *runtimev1.TurnState, pendingID string) *runtimev1.StepState {
	return find(turn.GetSteps(), func(step *runtimev1.StepState) bool { return step.PendingId == pendingID })
}

func find[T any](items []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(items, wanted); i >= 0 {
		return items[i]
	}
	return nil
}

// Refusal says why a resolution that is no approval keeps its action from running.
func Refusal(resolution *supervisev1.Resolution) string {
	if resolution.GetReason() == supervisev1.Reason_REASON_EXPIRED {
		return "expired: it was not approved in time"
	}
	if resolution.GetDecision() == supervisev1.DecisionKind_DECISION_KIND_REJECT {
		return "rejected by " + resolution.GetBy()
	}
	return "retired before anyone decided"
}

// applyToSession is the fold from the journal to a session's state. An ask has no step, and so leaves no mark.
func applyToSession(session *runtimev1.SessionState, position int64, event *runtimev1.Event) {
	turn := session.Turn
	switch e := event.Kind.(type) {
	case *runtimev1.Event_TurnSubmitted:
		session.Queued++
	case *runtimev1.Event_TurnStarted:
		started := e.TurnStarted
		session.Queued--
		session.Turn = &runtimev1.TurnState{
			Id: started.TurnId, Submitted: started.Submitted, Plan: started.Plan, Instance: started.Instance, Home: started.Home,
			Lineage: started.Lineage, Settings: started.Settings, Meter: started.Lineage.GetMeter(),
		}
	case *runtimev1.Event_TurnAssigned:
		turn.Runner, turn.Epoch = e.TurnAssigned.Replica, position
	case *runtimev1.Event_ModelReplied:
		applyReply(turn, position, e.ModelReplied)
	case *runtimev1.Event_Parked:
		if step := Step(turn, e.Parked.Pending.InputId); step != nil {
			step.PendingId, step.Ruled = e.Parked.Pending.Id, e.Parked.Rules != nil
		}
	case *runtimev1.Event_Resolved:
		applyResolution(session, position, e.Resolved)
	case *runtimev1.Event_StepBegun:
		if step := Step(turn, e.StepBegun.StepId); step != nil {
			step.Phase, step.InputSha256, step.Executor = runtimev1.Phase_PHASE_BEGUN, e.StepBegun.InputSha256, e.StepBegun.Executor
		}
	case *runtimev1.Event_StepFinished:
		if turn != nil {
			turn.Steps = slices.DeleteFunc(turn.Steps, func(step *runtimev1.StepState) bool { return step.Id == e.StepFinished.StepId })
		}
	case *runtimev1.Event_Delegated:
		step := Step(turn, e.Delegated.StepId)
		step.Phase, step.ChildSession = runtimev1.Phase_PHASE_DELEGATED, e.Delegated.ChildSession
		step.InputSha256, step.Executor = e.Delegated.InputSha256, runtimev1.Executor_EXECUTOR_REINS
	case *runtimev1.Event_DelegateWaiting:
		Step(turn, e.DelegateWaiting.StepId).ChildPendingIds = e.DelegateWaiting.PendingIds
	case *runtimev1.Event_SessionConfigured:
		session.Settings = position
	case *runtimev1.Event_Metered:
		turn.Meter = e.Metered.Meter
	case *runtimev1.Event_Steered:
		turn.Notes = append(turn.Notes, position)
	case *runtimev1.Event_NotesDelivered:
		turn.Notes = turn.Notes[e.NotesDelivered.Count:]
	case *runtimev1.Event_HarnessSaved:
		session.Saved, session.SavedInstance = e.HarnessSaved.Value, turn.Instance
	case *runtimev1.Event_TurnEnded:
		if turn.GetId() == e.TurnEnded.TurnId {
			session.Turn, session.EndedTurnId, session.Ended = nil, turn.Id, position
		} else {
			session.Queued--
		}
	case *runtimev1.Event_SessionReset:
		session.Generation++
		session.ResetAt = position
		session.Grants, session.Saved, session.SavedInstance = nil, "", ""
	}
}

func applyReply(turn *runtimev1.TurnState, position int64, reply *runtimev1.ModelReplied) {
	turn.Replies++
	turn.Ordered = reply.Ordered
	if reply.Text != "" {
		turn.LastWords = position
	}
	for _, call := range reply.Calls {
		step := &runtimev1.StepState{
			Id: call.StepId, Tool: call.Tool, Called: position, ReadOnly: call.ReadOnly, Question: call.Question, Fingerprint: call.Fingerprint,
		}
		switch call.Verdict {
		case runtimev1.Verdict_VERDICT_ALLOW:
			step.Phase = runtimev1.Phase_PHASE_PERMITTED
		case runtimev1.Verdict_VERDICT_ASK:
			step.Phase = runtimev1.Phase_PHASE_PENDING
		default:
			step.Phase, step.Refusal, step.Invalid = runtimev1.Phase_PHASE_REFUSED, "refused: "+call.Rule, call.Invalid
		}
		turn.Steps = append(turn.Steps, step)
	}
}

func applyResolution(session *runtimev1.SessionState, position int64, resolved *runtimev1.Resolved) {
	resolution := resolved.Resolution
	if resolved.Grant != nil {
		session.Grants = append(session.Grants, &runtimev1.Grant{Fingerprint: resolved.Grant, PendingId: resolved.PendingId, By: resolution.By})
	}
	step := StepOfPending(session.Turn, resolved.PendingId)
	if step == nil || resolution.SupersededBy != "" {
		return
	}
	step.Resolved = position
	if resolution.Decision == supervisev1.DecisionKind_DECISION_KIND_APPROVE {
		step.Phase = runtimev1.Phase_PHASE_PERMITTED
		return
	}
	step.Phase, step.Refusal = runtimev1.Phase_PHASE_REFUSED, Refusal(resolution)
	if resolution.Note != "" {
		session.Turn.Notes = append(session.Turn.Notes, position)
	}
}

// applyToAgent is the fold from the journal to an agent's state. It returns nil for a deleted agent.
func applyToAgent(agent *runtimev1.AgentState, position int64, event *runtimev1.Event) *runtimev1.AgentState {
	next := &runtimev1.AgentState{Plan: agent.GetPlan(), Portable: agent.GetPortable(), Instance: agent.GetInstance(), Home: agent.GetHome(), KeptOn: agent.GetKeptOn()}
	switch e := event.Kind.(type) {
	case *runtimev1.Event_PlanApplied:
		next.Plan, next.Portable = position, e.PlanApplied.Portable
	case *runtimev1.Event_AgentStarted:
		next.Instance, next.Home = e.AgentStarted.Instance, e.AgentStarted.Home
		if e.AgentStarted.Keeps {
			next.KeptOn = next.Home
		}
	case *runtimev1.Event_AgentStopped:
		next.Instance, next.Home = "", ""
	case *runtimev1.Event_KeptFilesLost:
		next.KeptOn = ""
	case *runtimev1.Event_AgentDeleted:
		return nil
	default:
		return agent
	}
	return next
}
