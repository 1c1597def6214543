// Package fold keeps a long conversation cheap and inside its model's window by replacing old content with short
// digests, which the agent can trade back for the originals. It is pure: no I/O, no clock, no randomness.
//
// A harness keeps one Engine for each conversation, and before each model call does this:
//
//	err := engine.Append(message)      // for each message that is new in the journal
//	if layer := engine.Pass(conditions); layer != nil {
//		journal(layer)                 // first, so that a restart sends the same bytes
//		err = engine.Apply(layer)
//	}
//	send(engine.Request())
//
// Giving the same messages and layers to a new Engine restores the same request.
package fold

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Role says who a message is from.
type Role string

// The roles. Words of an operator are User messages too.
const (
	User      Role = "user"
	Assistant Role = "assistant"
	Tool      Role = "tool"
)

// Kind says what a block holds.
type Kind string

// The kinds. A User message holds UserText, a Tool message ToolResult, and an Assistant message the rest.
const (
	UserText   Kind = "user"
	Text       Kind = "text"
	Thinking   Kind = "thinking"
	ToolCall   Kind = "tool_call"
	ToolResult Kind = "tool_result"
)

// Message is one message of a conversation, in no provider's format. An Assistant message is one whole reply.
type Message struct {
	// ID is unique in the conversation and survives a restart. Layers name the message's blocks ID/0, ID/1 and so on.
	ID     string  `json:"id"`
	Role   Role    `json:"role"`
	Blocks []Block `json:"blocks"`
}

// Block is one part of a message.
type Block struct {
	Kind Kind `json:"kind"`
	// Text is the content. For a ToolCall it is the arguments, as exact JSON.
	Text string `json:"text,omitempty"`
	// CallID pairs a ToolCall with its ToolResult, and Tool names the tool of both.
	CallID string `json:"callId,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Failed marks a ToolResult that reports an error.
	Failed bool `json:"failed,omitempty"`
	// State is the provider's own data, such as a signature. Thinking goes back unchanged or not at all.
	State string `json:"state,omitempty"`
	// Bound marks Thinking that the provider accepts only while everything before it is unchanged.
	Bound bool `json:"bound,omitempty"`
}

const (
	charsPerToken = 4
	blockOverhead = 4
)

// Tokens estimates what a text costs as one block.
func Tokens(text string) int {
	return (utf8.RuneCountInString(text)+charsPerToken-1)/charsPerToken + blockOverhead
}

// Tokens estimates what the block costs.
func (b Block) Tokens() int {
	if b.Kind == Thinking && b.Text == "" {
		return Tokens(b.State) // Encrypted reasoning has no other measure.
	}
	return Tokens(b.Text)
}

// blank reports a block that providers refuse, and that says nothing.
func (b Block) blank() bool {
	return (b.Kind == UserText || b.Kind == Text) && strings.TrimSpace(b.Text) == ""
}

func (k Kind) role() Role {
	switch k {
	case UserText:
		return User
	case ToolResult:
		return Tool
	case Text, Thinking, ToolCall:
		return Assistant
	}
	return ""
}

// check returns the calls that wait for a result once the message follows those that wait now.
func (m Message) check(waiting []Block) ([]Block, error) {
	if m.ID == "" {
		return nil, errors.New("id is empty")
	}
	var left []Block
	if m.Role == Tool {
		left = slices.Clone(waiting)
	}
	for i, block := range m.Blocks {
		if role := block.Kind.role(); role == "" || role != m.Role {
			return nil, fmt.Errorf("blocks[%d].kind: a %q message cannot hold %q", i, m.Role, block.Kind)
		}
		call := slices.IndexFunc(left, func(call Block) bool { return call.CallID == block.CallID })
		switch block.Kind {
		case ToolCall:
			if block.CallID == "" || call >= 0 {
				return nil, fmt.Errorf("blocks[%d].callId: %q is empty or repeated", i, block.CallID)
			}
			if !json.Valid([]byte(block.Text)) {
				return nil, fmt.Errorf("blocks[%d].text: the arguments are not JSON", i)
			}
			left = append(left, block)
		case ToolResult:
			if call < 0 {
				return nil, fmt.Errorf("blocks[%d].callId: no call %q waits for a result", i, block.CallID)
			}
			left = slices.Delete(left, call, call+1)
		}
	}
	return left, nil
}
