package replay

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/reins-dev/reins/internal/usertext"
	"github.com/reins-dev/reins/services/runtime/fold"
)

// Conversation is one recorded run.
type Conversation struct {
	System string
	Steps  []Step
}

// Step is one recorded message. Each Assistant message stands for a model call, made At a time if that is known.
type Step struct {
	fold.Message
	At time.Time
}

// record is any value of either format: an entry of a pi session, a chat message, or a list of them.
type record struct {
	Type      string          `json:"type"`
	Timestamp json.RawMessage `json:"timestamp"`
	Message   *record         `json:"message"`
	Messages  []record        `json:"messages"`

	Role      string  `json:"role"`
	Content   content `json:"content"`
	Reasoning string  `json:"reasoning_content"`
	ToolCalls []struct {
		ID       string `json:"id"`
		Function part   `json:"function"`
	} `json:"tool_calls"`
	ChatCallID string `json:"tool_call_id"`
	PiCallID   string `json:"toolCallId"`
	IsError    bool   `json:"isError"`
	Command    string `json:"command"`
	Output     string `json:"output"`
}

type part struct {
	Type      string          `json:"type"`
	Text      string          `json:"text"`
	Thinking  string          `json:"thinking"`
	ID        string          `json:"id"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// content is a string or a list of parts.
type content []part

func (c *content) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*c = content{{Type: "text"}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	return json.Unmarshal(data, (*[]part)(c))
}

func (c content) text() string {
	var texts []string
	for _, part := range c {
		if part.Text != "" {
			texts = append(texts, part.Text)
		}
	}
	return strings.Join(texts, "\n")
}

// Read reads a pi session, or OpenAI chat messages: a message to a line, or a conversation to each JSON value, as an
// array or an object with "messages". Images, and pi's own compactions, are left out.
func Read(text string) ([]Conversation, error) {
	var all []Conversation
	var loose Conversation
	flush := func() {
		if slices.ContainsFunc(loose.Steps, func(s Step) bool { return s.Role == fold.Assistant }) {
			all = append(all, loose)
		}
		loose = Conversation{}
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		start := len(text) - len(strings.TrimLeft(text[decoder.InputOffset():], " \t\r\n"))
		r, err := next(decoder)
		switch {
		case errors.Is(err, io.EOF):
			if flush(); len(all) == 0 {
				return nil, errors.New("found no assistant message: give a pi session or OpenAI chat messages")
			}
			return all, nil
		case err != nil:
		case r.Messages != nil:
			flush()
			for i := 0; i < len(r.Messages) && err == nil; i++ {
				err = loose.add(r.Messages[i], nil)
			}
			flush()
		case r.Type == "session":
			flush()
		case r.Message != nil:
			err = loose.add(*r.Message, r.Timestamp)
		case r.Role != "" || r.Type == "" && r.Content != nil:
			err = loose.add(r, nil)
		}
		if err != nil {
			// A record may span many lines, so a syntax error is found again from the record's start.
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text[start:]), new(struct{}))); ok && errors.As(err, new(*json.SyntaxError)) {
				start += int(syntax.Offset) - 1
			}
			return nil, fmt.Errorf("line %d: %w", usertext.Line(text, int64(start)), err)
		}
	}
}

func next(decoder *json.Decoder) (r record, err error) {
	var raw json.RawMessage
	if err := decoder.Decode(&raw); err != nil {
		return r, err
	}
	if raw[0] == '[' {
		err = json.Unmarshal(raw, &r.Messages)
	} else {
		err = json.Unmarshal(raw, &r)
	}
	return r, err
}

func (c *Conversation) add(r record, written json.RawMessage) error {
	step := Step{ID: strconv.Itoa(len(c.Steps) + 1), At: cmp.Or(moment(r.Timestamp), moment(written))}
	switch r.Role {
	case "system", "developer":
		if len(c.Steps) == 0 {
			c.System += r.Content.text()
			return nil
		}
		fallthrough
	case "user", "custom", "hookMessage":
		step.Role, step.Blocks = fold.User, []fold.Block{{Kind: fold.UserText, Text: r.Content.text()}}
	case "bashExecution":
		step.Role, step.Blocks = fold.User, []fold.Block{{Kind: fold.UserText, Text: r.Command + "\n" + r.Output}}
	case "tool", "toolResult":
		step.Role = fold.Tool
		step.Blocks = []fold.Block{{Kind: fold.ToolResult, CallID: cmp.Or(r.ChatCallID, r.PiCallID), Text: r.Content.text(), Failed: r.IsError}}
	case "assistant":
		step.Role, step.Blocks = fold.Assistant, r.reply()
	case "branchSummary", "compactionSummary":
		return nil
	default:
		return fmt.Errorf("role: %q is unknown", r.Role)
	}
	c.Steps = append(c.Steps, step)
	return nil
}

func (r record) reply() (blocks []fold.Block) {
	if r.Reasoning != "" {
		blocks = append(blocks, fold.Block{Kind: fold.Thinking, Text: r.Reasoning})
	}
	for _, part := range r.Content {
		switch part.Type {
		case "thinking":
			blocks = append(blocks, fold.Block{Kind: fold.Thinking, Text: part.Thinking})
		case "toolCall":
			blocks = append(blocks, part.call(part.ID))
		default:
			blocks = append(blocks, fold.Block{Kind: fold.Text, Text: part.Text})
		}
	}
	for _, call := range r.ToolCalls {
		blocks = append(blocks, call.Function.call(call.ID))
	}
	return blocks
}

// call takes arguments as JSON, or as a string that holds JSON. Broken ones stay a string.
func (p part) call(id string) fold.Block {
	arguments := cmp.Or(string(bytes.TrimSpace(p.Arguments)), "{}")
	var inner string
	if json.Unmarshal(p.Arguments, &inner) == nil && json.Valid([]byte(inner)) {
		arguments = inner
	}
	return fold.Block{Kind: fold.ToolCall, CallID: id, Tool: p.Name, Text: arguments}
}

// moment reads pi's two kinds of time: RFC 3339, and milliseconds since 1970.
func moment(raw json.RawMessage) (at time.Time) {
	if millis, err := strconv.ParseInt(string(raw), 10, 64); err == nil {
		return time.UnixMilli(millis)
	}
	_ = at.UnmarshalJSON(raw) // A message with no time follows the last at once.
	return at
}
