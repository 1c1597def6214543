package codex

import (
	"bytes"
	"context"
	"slices"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// The requests that Reins takes to the engine.
const (
	commandRequest  = "item/commandExecution/requestApproval"
	patchRequest    = "item/fileChange/requestApproval"
	questionRequest = "item/tool/requestUserInput"
	mcpRequest      = "mcpServer/elicitation/request"
)

func (r *run) onRequest(ctx context.Context, m child.Message) error {
	if err := r.Confirm(ctx); err != nil {
		return err
	}
	var asked request
	if child.Decode(m.Params, &asked) != nil || asked.ThreadID != r.Thread {
		r.refuse(m)
		return nil //nolint:nilerr // the refusal is the handling
	}
	call, itemID, ok := r.describe(ctx, m.Method, asked)
	// Codex files approvals under the provider's call id, so of two with one id it could run the wrong one.
	twin := r.Find(func(s *child.Step) bool { return s.Request != nil && s.ItemID == itemID })
	if !ok || twin != nil {
		r.refuse(m)
		return nil
	}
	s, err := r.Propose(ctx, "", call)
	if err == nil {
		s.Request, s.ItemID = &m, itemID
	}
	return err
}

// describe turns a request into a call. It fails if an accept would allow more than the call shows.
func (r *run) describe(ctx context.Context, method string, asked request) (call harness.Call, itemID string, ok bool) {
	switch method {
	case commandRequest:
		plain := asked.Kind == "command" && asked.NetworkApprovalContext == nil && asked.AdditionalPermissions == nil
		return commandCall(asked), asked.ItemID, plain && asked.Command != ""
	case patchRequest:
		patch, found := r.takeStarted(func(i item) bool { return i.Type == fileChange && i.ID == asked.ItemID })
		return patchCall(patch, asked.Reason), patch.ID, found && asked.GrantRoot == ""
	case questionRequest:
		return child.QuestionCall(asked.Questions), asked.ItemID, len(asked.Questions) > 0
	case mcpRequest:
		// The request names no item, so it is about a call that has started and has not asked yet.
		tool, found := r.takeStarted(func(i item) bool {
			return asked.Meta.Kind == "mcp_tool_call" && i.Type == mcpToolCall && i.Server == asked.ServerName &&
				i.Tool == asked.Meta.Tool && bytes.Equal(child.Arguments(i.Arguments), child.Arguments(asked.Meta.Params))
		})
		if known := r.Tool(tool.Server, tool.Tool); found && known != nil {
			return r.MCPCall(ctx, known, tool.Arguments), tool.ID, true
		}
	}
	return harness.Call{}, "", false
}

func (r *run) takeStarted(match func(item) bool) (item, bool) {
	i := slices.IndexFunc(r.started, match)
	if i < 0 {
		return item{}, false
	}
	taken := r.started[i]
	r.started = slices.Delete(r.started, i, i+1)
	return taken, true
}

// answerDecided answers each waiting request whose step is no longer pending.
func (r *run) answerDecided(ctx context.Context) error {
	for _, s := range slices.Clone(r.Steps) {
		if s.Request == nil || s.State == harness.StepPending {
			continue
		}
		if s.State == harness.StepRefused {
			r.refuse(*s.Request)
		} else if err := r.permit(ctx, s); err != nil {
			return err
		}
		s.Request = nil
	}
	return nil
}

func (r *run) permit(ctx context.Context, s *child.Step) error {
	// An approval that is spent on a process that died during the wait would end as "outcome unknown".
	if s.Parked {
		if err := r.Peer.Call("thread/loaded/list", object{}, nil); err != nil {
			return err
		}
	}
	if err := r.Permit(ctx, s); err != nil {
		return err
	}
	switch s.Request.Method {
	case questionRequest:
		r.Peer.Respond(s.Request.ID, object{"answers": answers(s.Step)})
		return r.Finish(ctx, s, child.Answered(s.Step))
	case mcpRequest:
		r.Peer.Respond(s.Request.ID, object{"action": "accept", "content": object{}})
	default:
		// Never acceptForSession: Codex would stop asking, and the engine would not see the call.
		r.Peer.Respond(s.Request.ID, object{"decision": "accept"})
	}
	return nil
}

func (r *run) refuse(m child.Message) {
	switch m.Method {
	case commandRequest, patchRequest:
		r.Peer.Respond(m.ID, object{"decision": "decline"})
	case questionRequest:
		r.Peer.Respond(m.ID, object{"answers": object{}})
	case mcpRequest:
		r.Peer.Respond(m.ID, object{"action": "decline"})
	default:
		r.Peer.Disallow(m)
	}
}
