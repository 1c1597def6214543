package native

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// Model writes the next message of a conversation. It is safe for concurrent use.
type Model interface {
	Reply(ctx context.Context, request Request) (Reply, error)
}

// The failures of a Model after which the loop tries again. Any other fails the turn.
var (
	ErrTooLong       = errors.New("the conversation does not fit the model's context window")
	ErrStaleThinking = errors.New("the provider no longer accepts the model's earlier thinking")
	ErrInterrupted   = errors.New("the model's reply broke off")
)

// Request is all that a model is told. A Model neither changes it nor keeps it.
type Request struct {
	Model  string
	System string
	Tools  []ToolSpec
	// Messages has each call followed by its result. Neighbours may have the same role.
	Messages []fold.Message
	// CacheKey is the same for requests that begin alike, and reveals nothing.
	CacheKey string

	encoded *[]encodedMessage
}

// encodedMessage knows its message by the first block, since the fold engine makes new blocks for one that changes.
type encodedMessage struct {
	of   *fold.Block
	text []byte
}

// Encode returns each message in a provider's form, and calls encode only for those that are new or changed.
func (r Request) Encode(encode func(fold.Message) []byte) [][]byte {
	var known []encodedMessage
	if r.encoded != nil {
		known = *r.encoded
		defer func() { *r.encoded = known }()
	}
	known = append(known, make([]encodedMessage, max(0, len(r.Messages)-len(known)))...)
	all := make([][]byte, len(r.Messages))
	for i, message := range r.Messages {
		if first := &message.Blocks[0]; known[i].of != first {
			known[i] = encodedMessage{first, encode(message)}
		}
		all[i] = known[i].text
	}
	return all
}

// ToolSpec is a tool as a model sees it. Its name suits every provider.
type ToolSpec struct {
	Name        string
	Description string
	Schema      json.RawMessage
}

// Reply is a model's message.
type Reply struct {
	// Blocks are text, thinking and calls, in the model's order. A call's arguments may be any text.
	Blocks []fold.Block
	// Abnormal is the provider's word for why the model stopped, if it did not stop by itself.
	Abnormal string
	// Usage is set even with an error, if tokens were spent.
	Usage harness.Usage
}

// text returns all that the model said.
func (r Reply) text() (text string) {
	for _, block := range r.Blocks {
		if block.Kind == fold.Text {
			text += block.Text
		}
	}
	return text
}
