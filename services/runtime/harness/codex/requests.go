package codex

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// The requests that Reins takes to the engine.
const (
	commandRequest  = "item/commandExecution/requestApproval"
	patchRequest    = "item/fileChange/requestApproval"
	questionRequest = "item/tool/requestUserInput"
	mcpRequest      = "mcpServer/elicitation/request"
)

func (r *run) onRequest(ctx context.Context, m message) error {
	if err := r.confirm(ctx); err != nil {
		return err
	}
	var asked request
	if json.Unmarshal(m.Params, &asked) != nil || asked.ThreadID != r.thread {
		r.refuse(m)
		return nil //nolint:nilerr // the refusal is the handling
	}
	call, itemID, ok := r.describe(m.Method, asked)
	// Codex files approvals under the provider's call id, so of two with one id it could run the wrong one.
	twin := r.find(func(s *step) bool { return s.request != nil && s.itemID == itemID })
	if !ok || twin != nil {
		r.refuse(m)
		return nil
	}
	s, err := r.propose(ctx, "", call)
	if err == nil {
		s.request, s.itemID = &m, itemID
	}
	return err
}

// describe turns a request into a call. It fails if an accept would allow more than the call shows.
func (r *run) describe(method string, asked request) (call harness.Call, itemID string, ok bool) {
	switch method {
	case commandRequest:
		plain := asked.Kind == "command" && asked.NetworkApprovalContext == nil && asked.AdditionalPermissions == nil
		return commandCall(asked), asked.ItemID, plain && asked.Command != ""
	case patchRequest:
		patch, found := r.takeStarted(func(i item) bool { return i.Type == fileChange && i.ID == asked.ItemID })
		return patchCall(patch, asked.Reason), patch.ID, found && asked.GrantRoot == ""
	case questionRequest:
		return questionCall(asked.Questions), asked.ItemID, len(asked.Questions) > 0
	case mcpRequest:
		// The request names no item, and an MCP server can send one like it. Only a call that has
		// started and has not asked yet can be what it is about.
		tool, found := r.takeStarted(func(i item) bool {
			return asked.Meta.Kind == "mcp_tool_call" && i.Type == mcpToolCall && i.Server == asked.ServerName &&
				i.Tool == asked.Meta.Tool && bytes.Equal(arguments(i.Arguments), arguments(asked.Meta.Params))
		})
		return mcpCall(tool), tool.ID, found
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
	for _, s := range slices.Clone(r.steps) {
		if s.request == nil || s.State == harness.StepPending {
			continue
		}
		if s.State == harness.StepRefused {
			r.refuse(*s.request)
		} else if err := r.permit(ctx, s); err != nil {
			return err
		}
		s.request = nil
	}
	return nil
}

func (r *run) permit(ctx context.Context, s *step) error {
	// An approval that is spent on a process that died during the wait would end as "outcome unknown".
	if s.parked {
		if err := r.server.call("thread/loaded/list", object{}, nil); err != nil {
			return err
		}
	}
	if err := r.turn.Begin(ctx, s.ID); err != nil {
		return err
	}
	s.State = harness.StepBegun
	switch s.request.Method {
	case questionRequest:
		r.server.respond(s.request.ID, object{"answers": answers(s.Step)})
		return r.finish(ctx, s, answered(s.Step))
	case mcpRequest:
		r.server.respond(s.request.ID, object{"action": "accept", "content": object{}})
	default:
		// Never acceptForSession: Codex would stop asking, and the engine would not see the call.
		r.server.respond(s.request.ID, object{"decision": "accept"})
	}
	return nil
}

func (r *run) refuse(m message) {
	switch m.Method {
	case commandRequest, patchRequest:
		r.server.respond(m.ID, object{"decision": "decline"})
	case questionRequest:
		r.server.respond(m.ID, object{"answers": object{}})
	case mcpRequest:
		r.server.respond(m.ID, object{"action": "decline"})
	default:
		r.server.send(message{ID: m.ID, Error: &rpcError{Code: methodNotFound, Message: "Reins does not allow " + m.Method}})
	}
}
