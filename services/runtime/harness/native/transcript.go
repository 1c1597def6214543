package native

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// transcript is a conversation as its model sees it. It follows from the journal's entries and nothing else.
type transcript struct {
	*fold.Engine
	// position is that of the last entry read, and messages counts those that it gave.
	position int64
	messages int
	// size is the bytes of all the entries read.
	size int

	prompts map[string]*runtimev1.TurnSubmitted
	running string
	notes   []string
	// open holds, by step, the id that the model knows a call by. used holds every such id.
	open map[string]string
	used map[string]bool

	// last is of the latest reply.
	last      memo
	repliedAt time.Time
	cacheSeen bool

	encoded    []encodedMessage
	encodedFor string
}

func newTranscript(policy fold.Policy) *transcript {
	return &transcript{
		Engine: fold.New(policy), prompts: map[string]*runtimev1.TurnSubmitted{}, open: map[string]string{}, used: map[string]bool{},
	}
}

func (t *transcript) read(entry *runtimev1.Entry) error {
	t.position, t.messages = entry.Position, 0
	t.size += proto.Size(entry)
	for _, event := range entry.Events {
		if err := t.apply(event, entry); err != nil {
			return fmt.Errorf("the conversation cannot be rebuilt from entry %d: %w", entry.Position, err)
		}
	}
	return nil
}

func (t *transcript) apply(event *runtimev1.Event, entry *runtimev1.Entry) error {
	switch e := event.Kind.(type) {
	case *runtimev1.Event_TurnSubmitted:
		t.prompts[e.TurnSubmitted.TurnId] = e.TurnSubmitted
	case *runtimev1.Event_TurnStarted:
		t.running = e.TurnStarted.TurnId
		return t.say(promptOf(t.prompts[t.running]))
	case *runtimev1.Event_ModelReplied:
		t.repliedAt = entry.At.AsTime()
		return t.addReply(e.ModelReplied)
	case *runtimev1.Event_StepFinished:
		return t.addResult(e.StepFinished)
	case *runtimev1.Event_Steered:
		t.notes = append(t.notes, fmt.Sprintf("[%s adds, while you work:]\n%s", e.Steered.By, e.Steered.Text))
	case *runtimev1.Event_Resolved:
		id, how := t.open[e.Resolved.StepId], e.Resolved.Resolution
		if id != "" && how.Note != "" && how.Decision != supervisev1.DecisionKind_DECISION_KIND_APPROVE {
			t.notes = append(t.notes, fmt.Sprintf("[%s rejected your call %s, and says:]\n%s", how.By, id, how.Note))
		}
	case *runtimev1.Event_NotesDelivered:
		return t.deliver(int(e.NotesDelivered.Count))
	case *runtimev1.Event_TurnEnded:
		return t.endTurn(e.TurnEnded)
	case *runtimev1.Event_ContextFolded:
		var layer fold.Layer
		if err := json.Unmarshal([]byte(e.ContextFolded.LayerJson), &layer); err != nil {
			return err
		}
		return t.Apply(&layer)
	}
	return nil
}

func promptOf(turn *runtimev1.TurnSubmitted) string {
	if by := turn.GetBy(); by != "" {
		return fmt.Sprintf("[Proactive turn, started by %s. No user sent this.]\n%s", by, turn.Text)
	}
	return turn.GetText()
}

func (t *transcript) add(role fold.Role, blocks ...fold.Block) error {
	t.messages++
	return t.Append(fold.Message{ID: strconv.FormatInt(t.position, 10) + "." + strconv.Itoa(t.messages), Role: role, Blocks: blocks})
}

func (t *transcript) say(text string) error {
	return t.add(fold.User, fold.Block{Kind: fold.UserText, Text: text})
}

func (t *transcript) addReply(reply *runtimev1.ModelReplied) error {
	t.last = memo{}
	if err := json.Unmarshal([]byte(cmp.Or(reply.Memo, "{}")), &t.last); err != nil {
		return err
	}
	t.cacheSeen = t.cacheSeen || t.last.Cached
	blocks, calls := blocksOf(reply, t.last.Parts), reply.Calls
	for i := range blocks {
		if block := &blocks[i]; block.Kind == fold.ToolCall {
			// Some providers give every call the same id, and others refuse to see one twice.
			if t.used[block.CallID] || !harness.PlainName(block.CallID, longestCallID) {
				block.CallID = calls[0].StepId
			}
			t.used[block.CallID], t.open[calls[0].StepId], calls = true, block.CallID, calls[1:]
		}
	}
	// A child harness may speak again before it has its results. The fold engine closes those calls itself.
	for step := range t.open {
		if !slices.ContainsFunc(reply.Calls, func(call *runtimev1.Call) bool { return call.StepId == step }) {
			delete(t.open, step)
		}
	}
	return t.add(fold.Assistant, blocks...)
}

func (t *transcript) addResult(step *runtimev1.StepFinished) error {
	id := t.open[step.StepId]
	if id == "" {
		return nil // It ends an ask, which is no part of the conversation.
	}
	delete(t.open, step.StepId)
	return t.add(fold.Tool, fold.Block{
		Kind: fold.ToolResult, CallID: id, Text: cmp.Or(step.ResultJson, "null"), Failed: step.Outcome != runtimev1.StepOutcome_STEP_OUTCOME_DONE,
	})
}

// deliver waits for the whole batch, since nothing may come between a call and its result.
func (t *transcript) deliver(count int) error {
	for ; count > 0 && len(t.notes) > 0 && len(t.open) == 0; count, t.notes = count-1, t.notes[1:] {
		if err := t.say(t.notes[0]); err != nil {
			return err
		}
	}
	return nil
}

// endTurn keeps what people said too late for the turn, such as why they stopped it, for the next.
func (t *transcript) endTurn(ended *runtimev1.TurnEnded) error {
	delete(t.prompts, ended.TurnId)
	if ended.TurnId != t.running {
		return nil
	}
	if ended.Status == runtimev1.TurnStatus_TURN_STATUS_CANCELLED {
		t.notes = append(t.notes, fmt.Sprintf("[That turn was stopped before it finished: %s.]", ended.Error))
	}
	return t.deliver(len(t.notes))
}
