package acp

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// toolCall is the sum of what the program has said about a call.
type toolCall struct {
	id, name, title string
	kind            sdk.ToolKind
	status          sdk.ToolCallStatus
	content         []sdk.ToolCallContent
	locations       []sdk.ToolCallLocation
	input, output   jsontext.Value
	// announced is the input as it was before the request.
	announced jsontext.Value
	// early is a request that waits for the call's arguments.
	early *child.Message
	// allowed stays set after the step has finished, since a program may report an end twice.
	allowed bool
	// relayed marks an MCP call, which Reins makes and records itself.
	relayed bool
}

func (r *run) call(id sdk.ToolCallId) *toolCall {
	if r.calls[string(id)] == nil {
		r.calls[string(id)] = &toolCall{id: string(id), kind: sdk.ToolKindOther}
	}
	return r.calls[string(id)]
}

func (c *toolCall) merge(update sdk.ToolCallUpdate) {
	patch(&c.name, update.Name)
	patch(&c.title, update.Title)
	patch(&c.kind, update.Kind)
	patch(&c.status, update.Status)
	patch(&c.content, update.Content)
	patch(&c.locations, update.Locations)
	patch(&c.input, update.RawInput)
	patch(&c.output, update.RawOutput)
}

func patch[T any](field *T, update sdk.Patch[T]) {
	if value, set := update.Value(); set {
		*field = value
	}
}

func (c *toolCall) over() bool {
	return c.status == sdk.ToolCallStatusCompleted || c.status == sdk.ToolCallStatusFailed
}

func (c *toolCall) text() string {
	var parts []string
	for _, part := range c.content {
		if part.Content != nil && part.Content.Content.Text != nil {
			parts = append(parts, part.Content.Content.Text.Text)
		}
	}
	return strings.Join(parts, "\n")
}

func (r *run) onUpdate(ctx context.Context, params jsontext.Value) error {
	var head struct {
		SessionID string `json:"sessionId"`
		Update    struct {
			SessionUpdate string `json:"sessionUpdate"`
			CurrentModeID string `json:"currentModeId"`
		} `json:"update"`
	}
	if err := r.decode(params, &head); err != nil {
		return err
	}
	switch head.Update.SessionUpdate {
	case "current_mode_update":
		if mode := head.Update.CurrentModeID; r.agent.mode != "" && mode != r.agent.mode {
			return fmt.Errorf("the turn was stopped because %s left the mode in which it asks, for %q", r.agent.name, child.Quote(mode))
		}
	case "agent_message_chunk":
		var said struct {
			Update struct {
				Content sdk.ContentBlock `json:"content"`
			} `json:"update"`
		}
		if err := r.decode(params, &said); err != nil || said.Update.Content.Text == nil || head.SessionID != r.Thread || r.prompt == "" {
			return err
		}
		_, _ = r.said.Write([]byte(said.Update.Content.Text.Text))
		return r.heard(ctx)
	case "tool_call", "tool_call_update":
		var called struct {
			Update sdk.ToolCallUpdate `json:"update"`
		}
		if err := r.decode(params, &called); err != nil {
			return err
		}
		return r.onToolCall(ctx, called.Update)
	}
	return nil
}

func (r *run) decode(params jsontext.Value, into any) error {
	if err := child.Decode(params, into); err != nil {
		return fmt.Errorf("read an update from %s: %w", r.agent.name, err)
	}
	return nil
}

func (r *run) onToolCall(ctx context.Context, update sdk.ToolCallUpdate) error {
	c := r.call(update.ToolCallId)
	c.merge(update)
	if early := c.early; early != nil {
		c.early = nil
		if err := r.onRequest(ctx, *early); err != nil {
			return err
		}
	}
	if !c.over() {
		c.allowed = false // A provider may use an id again.
		return nil
	}
	// Only what tells a later report apart is kept.
	defer func() {
		*c = toolCall{id: c.id, kind: c.kind, title: child.Quote(c.title), status: c.status, allowed: c.allowed}
	}()
	s := r.Find(func(s *child.Step) bool { return s.ItemID == c.id })
	looksOnly := slices.Contains([]sdk.ToolKind{sdk.ToolKindRead, sdk.ToolKindSearch, sdk.ToolKindThink}, c.kind)
	switch {
	case c.relayed:
		c.allowed = true
		r.keepResult("This call was made", c.title, c.text())
	case s != nil && s.State == harness.StepBegun:
		c.allowed = true
		result := outcome(s.Tool, c)
		r.keepResult("This call ran", s.Tool+" "+string(s.Input), string(result.Output))
		return r.Finish(ctx, s, result)
	case c.status == sdk.ToolCallStatusCompleted && !c.allowed && !looksOnly && !r.agent.isHarmless(c):
		return r.Unasked(string(c.kind) + " " + c.title)
	}
	if s != nil {
		s.Withdraw()
	}
	return nil
}

func (r *run) keepResult(event, call, result string) {
	const mostInOneReply = 8
	if r.agent.dropsResults {
		r.results = append(r.results[max(0, len(r.results)+1-mostInOneReply):],
			fmt.Sprintf("[Reins] %s, whatever you were shown: %s\nIts result: %s", event, child.Quote(call), child.Quote(result)))
	}
}

func (a agent) isHarmless(c *toolCall) bool {
	return a.harmless != "" && c.kind == sdk.ToolKindOther && c.title == a.harmless
}

func outcome(tool string, c *toolCall) harness.Result {
	var raw struct {
		Metadata struct {
			Exit *int `json:"exit"`
		} `json:"metadata"`
	}
	_ = child.Decode(c.output, &raw) // Only some programs give an exit code.
	text, failed := c.text(), c.status == sdk.ToolCallStatusFailed
	if text == "" && child.Decode(c.output, &text) != nil {
		text = string(c.output)
	}
	output := object{"output": child.Clip(text)}
	if tool == "apply_patch" {
		output = object{"applied": !failed}
	}
	if failed {
		output["error"] = "the call failed: " + child.Quote(text)
	}
	if code := raw.Metadata.Exit; code != nil && tool == "shell" {
		if output["exitCode"] = *code; *code != 0 {
			output["error"], failed = fmt.Sprintf("exit status %d", *code), true
		}
	}
	return harness.Result{Output: exactjson.Encode(output), Failed: failed}
}
