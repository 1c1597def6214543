package native

import (
	"cmp"
	"encoding/json"
	"strings"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
)

// memo is what it takes, beside the text and calls that the journal has anyway, to give a reply back to the model.
// It is a stored format.
type memo struct {
	// Prefix names the model, system prompt and tools of the request.
	Prefix string `json:"prefix"`
	// Input is the provider's count of that request's tokens, and Cached says that some came from its cache.
	Input  int    `json:"input,omitzero"`
	Cached bool   `json:"cached,omitzero"`
	Parts  []part `json:"parts,omitempty"`
}

// part is a block. Text is named by its size, and a call by its place among the calls.
type part struct {
	Kind     fold.Kind `json:"kind"`
	Size     int       `json:"size,omitzero"`
	CallID   string    `json:"callId,omitempty"`
	Thinking string    `json:"thinking,omitempty"`
	State    string    `json:"state,omitempty"`
	Bound    bool      `json:"bound,omitzero"`
}

func memoOf(reply Reply, prefix string) string {
	kept := memo{Prefix: prefix, Input: int(reply.Usage.InputTokens), Cached: reply.Usage.CacheReadTokens > 0}
	for _, block := range reply.Blocks {
		next := part{Kind: block.Kind, CallID: block.CallID, State: block.State, Bound: block.Bound}
		switch block.Kind {
		case fold.Text:
			next.Size = len(block.Text)
		case fold.Thinking:
			next.Thinking = block.Text
		}
		kept.Parts = append(kept.Parts, next)
	}
	return string(exactjson.Encode(kept))
}

// blocksOf rebuilds a reply. One from a scripted model or another harness has no parts.
func blocksOf(reply *runtimev1.ModelReplied, parts []part) (blocks []fold.Block) {
	if len(parts) == 0 {
		parts = append(parts, part{Kind: fold.Text, Size: len(reply.Text)})
		for range reply.Calls {
			parts = append(parts, part{Kind: fold.ToolCall})
		}
	}
	text, calls := reply.Text, reply.Calls
	for _, part := range parts {
		block := fold.Block{Kind: part.Kind, Text: part.Thinking, CallID: part.CallID, State: part.State, Bound: part.Bound}
		switch part.Kind {
		case fold.Text:
			size := min(part.Size, len(text)) // The journal cuts very long text.
			block.Text, text = text[:size], text[size:]
		case fold.ToolCall:
			if len(calls) == 0 { // The engine did not record it.
				continue
			}
			block.Tool, block.Text, calls = alias(calls[0].Tool), argumentsOf(calls[0]), calls[1:]
		}
		blocks = append(blocks, block)
	}
	return blocks
}

// argumentsOf wraps what is no object, since a provider would refuse every later request that held it.
func argumentsOf(call *runtimev1.Call) string {
	if strings.HasPrefix(call.InputJson, "{") {
		return call.InputJson
	}
	return string(exactjson.Encode(map[string]json.RawMessage{"invalidArguments": json.RawMessage(cmp.Or(call.InputJson, `""`))}))
}
