package audit

import (
	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

// teamEntry returns the entry for an agent's use of sub-agents, other agents or memory, or for a terminal error.
func teamEntry(agent string, event *runtimev1.Event) *auditv1.Entry {
	switch kind := event.GetKind().(type) {
	case *runtimev1.Event_Delegated:
		return &auditv1.Entry{TurnId: kind.Delegated.GetTurnId(), CallId: kind.Delegated.GetStepId(), Kind: &auditv1.Entry_SubagentInvoked{
			SubagentInvoked: &auditv1.SubAgentInvoked{SubAgent: kind.Delegated.GetSubagent(), SubSession: kind.Delegated.GetChildSession()},
		}}
	case *runtimev1.Event_TurnEnded:
		if to := kind.TurnEnded.GetHandoff(); to != nil {
			return &auditv1.Entry{TurnId: kind.TurnEnded.GetTurnId(), Kind: &auditv1.Entry_AgentHandoff{
				AgentHandoff: &auditv1.AgentHandoff{From: agent, To: to.GetAgent()},
			}}
		}
	case *runtimev1.Event_Recalled:
		return &auditv1.Entry{TurnId: kind.Recalled.GetTurnId(), Kind: &auditv1.Entry_MemoryRecall{
			MemoryRecall: &auditv1.MemoryRecall{Tier: "semantic", Namespace: kind.Recalled.GetNamespace(), Hits: kind.Recalled.GetHits()},
		}}
	case *runtimev1.Event_ToolErrorTerminal:
		failure := kind.ToolErrorTerminal
		return &auditv1.Entry{TurnId: failure.GetTurnId(), CallId: failure.GetStepId(), Kind: &auditv1.Entry_ToolErrorTerminal{
			ToolErrorTerminal: &auditv1.ToolErrorTerminal{Tool: failure.GetTool(), ErrorKind: failure.GetErrorKind()},
		}}
	}
	return nil
}
