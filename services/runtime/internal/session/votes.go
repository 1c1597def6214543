package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/question"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
)

// ErrOverdue refuses a decision that came after the deadline and before the timer.
var ErrOverdue = errors.New("the action's deadline has passed")

// Decide holds a decision to its action's rules, and records what comes of it: a resolution, a vote or an edit.
func Decide(tx *journal.Tx, request *runtimev1.ResolveRequest, reply *runtimev1.ResolveResponse) error {
	id, by, approval := request.Id, request.By, request.Decision.GetApprove()
	step := journal.StepOfPending(tx.Session.Turn, id)
	var pending *journal.Pending
	if step.GetPhase() != runtimev1.Phase_PHASE_PENDING || step.Ruled {
		var err error
		if pending, err = stillPending(tx, id); err != nil {
			return err
		}
		action := pending.Parked.Pending
		switch {
		case reached(tx, action.ExpiresAt):
			return ErrOverdue
		case approval != nil && action.GetQuorum() > 1:
			return vote(tx, pending, approval.InputJson, by, reply)
		}
		reply.Votes = pending.Advanced.GetVotes()
	}
	resolution := resolutionOf(request.Decision)
	resolution.By, resolution.At = by, tx.At
	reply.Resolution, reply.Queued = resolution, resolve(tx, id, pending, resolution).Queued
	if step != nil && request.Decision.GetReject().GetCancel() {
		End(tx, Cancelled(by, "rejected and cancelled by "+by))
	}
	return nil
}

// vote counts an approval once for each principal. An input that differs from what the others were shown is an edit.
func vote(tx *journal.Tx, pending *journal.Pending, input, by string, reply *runtimev1.ResolveResponse) error {
	action, edit := pending.Parked.Pending, pending.Parked.Rules.Edit
	if reply.Votes = pending.Advanced.GetVotes(); pending.Parked.Asker == "" {
		reply.Queued = tx.Session.Queued
	}
	shown := action.Action.GetInputJson()
	if question.Is(action) {
		shown = cmp.Or(edit.GetInputJson(), "true")
	}
	if input != "" && input != shown {
		return replace(tx, pending, input, by, reply)
	}
	if slices.ContainsFunc(reply.Votes, func(v *supervisev1.Vote) bool { return v.By == by }) {
		return nil
	}
	if reply.Votes = addVote(tx, pending, by); len(reply.Votes) >= int(action.GetQuorum()) {
		reply.Resolution = &supervisev1.Resolution{
			Outcome: supervisev1.Outcome_OUTCOME_ANSWERED, Decision: supervisev1.DecisionKind_DECISION_KIND_APPROVE,
			By: by, At: tx.At, InputJson: edit.GetInputJson(), EditedBy: edit.GetBy(),
		}
		resolve(tx, action.Id, pending, reply.Resolution)
	}
	return nil
}

func addVote(tx *journal.Tx, pending *journal.Pending, by string) []*supervisev1.Vote {
	advance(tx, pending, runtimev1.Advance_ADVANCE_VOTED, func(next *runtimev1.Advanced) {
		next.Votes = append(next.Votes, &supervisev1.Vote{By: by, At: tx.At})
	})
	return pending.Advanced.Votes
}

// replace retires an action and parks its edit with only the author's vote, so that no one approves what they did not see.
func replace(tx *journal.Tx, old *journal.Pending, input, by string, reply *runtimev1.ResolveResponse) error {
	was := old.Parked.Pending
	request := proto.CloneOf(old.Parked)
	action := request.Pending
	edit := &runtimev1.Edit{By: by, InputJson: input, FirstPrompt: cmp.Or(request.Rules.Edit.GetFirstPrompt(), was.Prompt)}
	request.Rules.Edit = edit
	action.Id, action.Supersedes, action.EscalatedTo, action.Queued = ids.New("p"), was.Id, standing(old).EscalatedTo, reply.Queued
	if question.Is(action) {
		// The prompt is the one place in which every client shows it.
		action.Prompt = fmt.Sprintf("%s\n\nApprove to agree with the answer of %s: %s", edit.FirstPrompt, by, input)
		if err := limits.Size("input", input, limits.Prompt); err != nil {
			return err
		}
	} else {
		// The diff was of the old input, and would be shown in the place of the new.
		action.Action.InputJson, action.Diff = input, ""
		action.Prompt = fmt.Sprintf("Edited by %s. Before the edit it read: %s", by, edit.FirstPrompt)
	}
	reply.Resolution = Ending{Reason: supervisev1.Reason_REASON_SUPERSEDED, By: by}.retirement(tx)
	reply.Resolution.SupersededBy = action.Id
	resolve(tx, was.Id, old, reply.Resolution)
	park(tx, request)
	addVote(tx, &journal.Pending{Parked: request}, by)
	return nil
}

// standing returns all that has come of a request that has rules.
func standing(pending *journal.Pending) *runtimev1.Advanced {
	if pending.Advanced != nil {
		return pending.Advanced
	}
	action := pending.Parked.Pending
	return &runtimev1.Advanced{PendingId: action.Id, TurnId: action.TurnId, EscalatedTo: action.EscalatedTo, RemindedAt: action.ParkedAt}
}

func advance(tx *journal.Tx, pending *journal.Pending, how runtimev1.Advance, change func(*runtimev1.Advanced)) {
	next := proto.CloneOf(standing(pending))
	change(next)
	pending.Advanced = next
	next.Advance, next.Due = how, timersOf(pending).next()
	tx.Emit(next)
}
