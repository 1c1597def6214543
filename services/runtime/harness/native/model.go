package native

import (
	"context"
	"encoding/json"

	"github.com/reins-dev/reins/services/runtime/harness"
)

// Model writes the next message of a conversation. It is safe for concurrent use, and changes nothing in a Request.
type Model interface {
	Reply(ctx context.Context, request Request) (Reply, error)
}

// Request is all that a model is told.
type Request struct {
	System   string
	Tools    []ToolSpec
	Messages []*Message
}

// ToolSpec is a tool as a model sees it. Its name suits every provider.
type ToolSpec struct {
	Name        string
	Description string
	Schema      json.RawMessage
}

// Role says whose a Message is.
type Role int

// The roles.
const (
	User Role = iota + 1
	Assistant
	ToolResult
)

// Message is one part of a conversation. An Assistant message is followed by one ToolResult for each of its calls.
type Message struct {
	Role  Role
	Text  string
	Calls []ToolCall
}

// ToolCall is a call as a model wrote it. Its arguments may be any text.
type ToolCall struct {
	ID        string
	Name      string
	Arguments string
}

// Reply is a model's message.
type Reply struct {
	Text  string
	Calls []ToolCall
	Usage harness.Usage
}
