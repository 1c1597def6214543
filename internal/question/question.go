// Package question tells the pending actions that are answered from those that are run.
package question

import supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"

// Tool is the tool with which an agent asks a person.
const Tool = "ask_user"

// Is reports whether approving an action gives an answer, and runs nothing.
func Is(action *supervisev1.PendingAction) bool {
	return action.GetAction() == nil || action.GetAction().GetTool() == Tool
}

// Proposed reports whether a question has an answer that waits for a quorum. A bare approval agrees with that answer.
// Otherwise it answers true.
func Proposed(action *supervisev1.PendingAction) bool {
	return Is(action) && action.GetSupersedes() != ""
}
