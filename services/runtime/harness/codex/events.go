package codex

import (
	"context"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strings"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// event holds the parameters of all the notifications that Reins follows.
type event struct {
	Item      item           `json:"item"`
	ItemID    string         `json:"itemId"`
	Delta     string         `json:"delta"`
	RequestID jsontext.Value `json:"requestId"`
	Turn      codexTurn      `json:"turn"`
}

func (r *run) Handle(ctx context.Context, m child.Message) error {
	if m.ID != nil && m.Method != "" {
		return r.onRequest(ctx, m)
	}
	var on func(context.Context, event) error
	switch m.Method {
	case "item/started":
		on = r.onItemStarted
	case "item/completed":
		on = r.onItemCompleted
	case "item/commandExecution/outputDelta":
		on = r.onOutput
	case "serverRequest/resolved":
		on = r.onWithdrawn
	case "turn/completed":
		on = r.onTurnCompleted
	default:
		return nil
	}
	var e event
	if err := child.Decode(m.Params, &e); err != nil {
		return fmt.Errorf("read Codex's %s: %w", m.Method, err)
	}
	return on(ctx, e)
}

func (r *run) onItemStarted(ctx context.Context, e event) error {
	switch e.Item.Type {
	case userMessage:
		r.Arrived(e.Item.ClientID)
		return nil
	case fileChange, mcpToolCall:
		r.started = append(r.started, e.Item)
	}
	return r.Confirm(ctx)
}

func (r *run) onItemCompleted(ctx context.Context, e event) error {
	done := e.Item
	switch done.Type {
	case agentMessage:
		if len(done.Questions) > 0 {
			_, err := r.Propose(ctx, "", asyncQuestionCall(done))
			return err
		}
		_, err := r.Turn.Reply(ctx, child.Clip(done.Text))
		return err
	case commandExecution, fileChange, mcpToolCall:
		r.started = slices.DeleteFunc(r.started, func(other item) bool { return other.ID == done.ID })
		s := r.Find(func(s *child.Step) bool { return s.ItemID == done.ID })
		switch {
		case done.Type == mcpToolCall && (r.Servers()[done.Server] != "" || strings.HasPrefix(done.Tool, "list_mcp_resource")):
			// Reins made the call itself, if anyone did, and it offers no resources.
		case s != nil && s.State == harness.StepBegun:
			return r.Finish(ctx, s, outcome(done))
		case done.Status == "completed" || done.ProcessID != "":
			// No known setting leads here. Should a new Codex find a way, it must not pass in silence.
			return r.Unasked(done.Type + " " + done.Command + done.Tool)
		}
		if s != nil {
			s.Withdraw()
		}
	}
	return nil
}

func (r *run) onOutput(_ context.Context, e event) error {
	if s := r.Find(func(s *child.Step) bool { return s.ItemID == e.ItemID }); s != nil {
		_, _ = s.Output.Write([]byte(e.Delta))
	}
	return nil
}

func (r *run) onWithdrawn(_ context.Context, e event) error {
	if s := r.Find(func(s *child.Step) bool { return s.Request != nil && string(s.Request.ID) == string(e.RequestID) }); s != nil {
		s.Withdraw()
	}
	return nil
}

func (r *run) onTurnCompleted(ctx context.Context, e event) error {
	if e.Turn.ID != r.active {
		return nil
	}
	r.active = ""
	if err := r.Idle(ctx); err != nil {
		return err
	}
	switch {
	case e.Turn.Error != nil:
		reason := strings.TrimSpace(e.Turn.Error.Message + " " + e.Turn.Error.AdditionalDetails)
		return fmt.Errorf("the turn failed in Codex: %s", child.Quote(reason))
	case e.Turn.Status != "completed":
		return fmt.Errorf("the turn was %s in Codex", e.Turn.Status)
	}
	return nil
}
