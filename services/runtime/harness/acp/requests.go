package acp

import (
	"context"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

const overtaken = "[Reins] Your last call did not run, because this came first. Make it again if it is still right."

func (r *run) onRequest(ctx context.Context, m child.Message) error {
	var asked sdk.RequestPermissionRequest
	if child.Decode(m.Params, &asked) != nil || string(asked.SessionId) != r.Thread || r.prompt == "" || r.interrupted {
		r.answer(m, "")
		return nil //nolint:nilerr // the answer is the handling
	}
	c := r.call(asked.ToolCall.ToolCallId)
	if r.agent.asksEarly && c.status != sdk.ToolCallStatusInProgress && !c.over() {
		c.early = &m
		return nil
	}
	// Of two requests about one call, the program could run what the other one showed.
	twin := r.Find(func(s *child.Step) bool {
		return s.ItemID == c.id && (s.Request != nil || s.State == harness.StepBegun || s.Underway())
	})
	if twin != nil {
		r.answer(m, sdk.PermissionOptionKindRejectOnce)
		return nil
	}
	if err := r.heard(ctx); err != nil {
		return err
	}
	if notes, _ := r.Turn.Notes(); r.Compose(notes) != nil && !r.busy() {
		r.preface = overtaken
		return r.interrupt(m)
	}

	c.announced = c.input
	c.merge(asked.ToolCall)
	if c.relayed = r.agent.callsByCommand && c.kind == sdk.ToolKindOther && len(r.Tools) > 0; c.relayed {
		_, err := r.Turn.Reply(ctx, r.takeSaid())
		r.answer(m, sdk.PermissionOptionKindAllowOnce)
		return err
	}
	call := r.describe(ctx, c)
	if optionOf(m, sdk.PermissionOptionKindAllowOnce) == "" && !call.Question {
		call.Invalid = r.agent.name + " offers no way to allow this call just once"
	}
	s, err := r.Propose(ctx, r.takeSaid(), call)
	if err == nil {
		s.Request, s.ItemID, c.relayed = &m, c.id, s.IsMCP()
	}
	return err
}

// busy reports whether a cancel would cut off a call, or take back a request that a person is looking at.
func (r *run) busy() bool {
	return r.Find(func(s *child.Step) bool {
		return s.State == harness.StepBegun || s.Underway() || s.Request != nil && (s.State == harness.StepPending || runs(s))
	}) != nil
}

func runs(s *child.Step) bool { return s.State == harness.StepPermitted && s.Tool != child.AskUser }

// answerDecided answers each waiting request whose step is no longer pending.
func (r *run) answerDecided(ctx context.Context) error {
	for _, s := range slices.Clone(r.Steps) {
		switch {
		case s.Request == nil || s.State == harness.StepPending:
		case runs(s):
			if err := r.permit(ctx, s); err != nil {
				return err
			}
		default:
			// The reason, the note or the answer to a question goes into the next prompt.
			request := *s.Request
			s.Request, r.refused = nil, true
			if r.interrupted {
				r.answer(request, "")
			} else if r.busy() {
				r.answer(request, sdk.PermissionOptionKindRejectOnce)
			} else if err := r.interrupt(request); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) permit(ctx context.Context, s *child.Step) error {
	// An approval that is spent on a process that died during the wait would end as "outcome unknown".
	if s.Parked {
		if err := r.ping(); err != nil {
			return err
		}
	}
	if err := r.Permit(ctx, s); err != nil {
		return err
	}
	// Never allow_always: the program would stop asking about much more than this call.
	r.answer(*s.Request, sdk.PermissionOptionKindAllowOnce)
	s.Request = nil
	return nil
}

// answer picks the option of a kind, and cancels the request if it has none.
func (r *run) answer(request child.Message, kind sdk.PermissionOptionKind) {
	outcome := sdk.NewRequestPermissionOutcomeCancelled()
	if id := optionOf(request, kind); id != "" {
		outcome = sdk.NewRequestPermissionOutcomeSelected(id)
	}
	r.Peer.Respond(request.ID, sdk.RequestPermissionResponse{Outcome: outcome})
}

func optionOf(request child.Message, kind sdk.PermissionOptionKind) sdk.PermissionOptionId {
	var asked struct {
		Options []sdk.PermissionOption `json:"options"`
	}
	_ = child.Decode(request.Params, &asked)
	if i := slices.IndexFunc(asked.Options, func(o sdk.PermissionOption) bool { return o.Kind == kind }); i >= 0 && kind != "" {
		return asked.Options[i].OptionId
	}
	return ""
}
