package view

import (
	"strings"

	auditv1 "github.com/reins-dev/reins/gen/reins/audit/v1"
)

// Receipt says what a receipt that has been verified proves.
func (p *Printer) Receipt(receipt *auditv1.Receipt) {
	s := receipt.GetSummary()
	if s == nil {
		for _, entry := range receipt.GetEntries() {
			p.Line(Plain, "%s", entry.GetLine())
		}
		return
	}
	decision := join(s.GetDecision(), labelled("by", s.GetDecidedBy()), labelled("at", s.GetDecidedAt()))
	if s.GetEdited() {
		decision += ", with an edit"
	}
	p.Field("Action", s.GetPendingId())
	p.Field("Agent", s.GetAgent())
	p.Field("Tool", s.GetTool())
	p.Field("Decision", decision)
	p.Field("Approvers", strings.Join(s.GetApprovers(), ", "))
	p.Field("Approved", labelled("SHA-256", s.GetApprovedSha256()))
	p.Field("Executed", labelled("SHA-256", s.GetExecutedSha256()))
	p.Field("Run by", map[string]string{
		"reins": "Reins itself", "harness": "the agent's harness, which reported it", "external": "the program that asked, which reported it",
	}[s.GetExecutor()])
	if s.GetOutcome() == "" {
		p.Field("Outcome", "nothing had run")
	}
	p.Field("Outcome", s.GetOutcome())
}
