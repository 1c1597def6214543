package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/anthropics/anthropic-sdk-go"
	"github.com/anthropics/anthropic-sdk-go/option"
	"github.com/anthropics/anthropic-sdk-go/packages/ssestream"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness/native"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// messages is Anthropic's Messages API.
type messages struct {
	plan.Model
	options []option.RequestOption
}

func newMessages(settings plan.Model, key string, client *http.Client) messages {
	return messages{settings, []option.RequestOption{
		option.WithBaseURL(strings.TrimSuffix(settings.BaseURL, "/v1")), option.WithAPIKey(key), option.WithHTTPClient(client),
		option.WithMaxRetries(retries), option.WithoutOpenTelemetry(),
	}}
}

func (m messages) post(ctx context.Context, body []byte) (response *http.Response, err error) {
	// NewClient would add options from the environment.
	client := anthropic.Client{Options: m.options}
	err = client.Post(ctx, "v1/messages", body, &response)
	return refused(response, err)
}

const cacheMarker = `"cache_control":{"type":"ephemeral"}`

func (m messages) body(request native.Request, own states) []byte {
	head := object{
		"model": request.Model, "max_tokens": m.MaxOutputTokens, "stream": true,
		"system": []object{{"type": "text", "text": request.System, "cache_control": object{"type": "ephemeral"}}},
	}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"name": tool.Name, "description": tool.Description, "input_schema": acceptable(tool.Schema)})
	}
	head["tools"] = tools
	if m.Thinking == "off" {
		head["thinking"] = object{"type": "disabled"}
	} else if m.Thinking != "" {
		head["thinking"], head["output_config"] = object{"type": "adaptive"}, object{"effort": m.Thinking}
	}
	contents := request.Encode(func(message fold.Message) []byte { return contentOf(message, own) })
	return withArray(head, "messages", turnsOf(request.Messages, contents))
}

func contentOf(message fold.Message, own states) []byte {
	var blocks []object
	for _, block := range message.Blocks {
		switch block.Kind {
		case fold.Thinking:
			var thinking object
			if json.Unmarshal(own.of(block), &thinking) != nil {
				continue
			}
			if thinking["type"] == "thinking" {
				thinking["thinking"] = block.Text
			}
			blocks = append(blocks, thinking)
		case fold.ToolCall:
			blocks = append(blocks, object{"type": "tool_use", "id": block.CallID, "name": block.Tool, "input": json.RawMessage(block.Text)})
		case fold.ToolResult:
			blocks = append(blocks, object{"type": "tool_result", "tool_use_id": block.CallID, "content": block.Text, "is_error": block.Failed})
		default:
			blocks = append(blocks, object{"type": "text", "text": block.Text})
		}
	}
	return list(blocks...)
}

// turnsOf makes one message of neighbours with the same role. The last two from the user end in a cache marker: one
// for the next request to find, and one where the previous request ended, however many blocks have come since.
func turnsOf(all []fold.Message, contents [][]byte) [][]byte {
	type turn struct {
		assistant bool
		contents  [][]byte
	}
	var turns []turn
	for i, content := range contents {
		if len(content) == 0 {
			continue
		}
		if assistant := all[i].Role == fold.Assistant; len(turns) == 0 || turns[len(turns)-1].assistant != assistant {
			turns = append(turns, turn{assistant: assistant})
		}
		last := &turns[len(turns)-1]
		last.contents = append(last.contents, content)
	}
	// withArray puts commas between these pieces, so the first and last of each message carry its brackets.
	var pieces [][]byte
	for i, turn := range turns {
		start, end, last := `{"role":"user","content":[`, "}]}", len(turn.contents)-1
		if turn.assistant {
			start = `{"role":"assistant","content":[`
		} else if i >= len(turns)-3 {
			end = "," + cacheMarker + end
		}
		turn.contents[0] = slices.Concat([]byte(start), turn.contents[0])
		turn.contents[last] = slices.Concat(turn.contents[last][:len(turn.contents[last])-1], []byte(end))
		pieces = append(pieces, turn.contents...)
	}
	return pieces
}

type messagesUsage struct {
	Input      int64 `json:"input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	Output     int64 `json:"output_tokens"`
}

// messagesBlock is a block as it starts, or a delta of one.
type messagesBlock struct {
	Type, ID, Name, Text, Thinking, Signature, Data string

	Input       json.RawMessage
	PartialJSON string `json:"partial_json"`
	StopReason  string `json:"stop_reason"`
}

type messagesEvent struct {
	Type    string
	Index   int
	Message struct{ Usage json.RawMessage }
	Usage   json.RawMessage
	Block   messagesBlock `json:"content_block"`
	Delta   messagesBlock
}

// growing is a block whose text is still arriving.
type growing struct {
	messagesBlock
	text strings.Builder
}

func (messages) read(response *http.Response, reply *native.Reply) error {
	var blocks []*growing
	var usage messagesUsage
	stream := ssestream.NewStream[messagesEvent](ssestream.NewDecoder(response), nil)
	for stream.Next() {
		switch event := stream.Current(); event.Type {
		case "message_start", "message_delta":
			// Each count is a total so far, and one that is left out stands.
			_ = json.Unmarshal(event.Message.Usage, &usage)
			_ = json.Unmarshal(event.Usage, &usage)
			reply.Usage.InputTokens, reply.Usage.OutputTokens = usage.Input+usage.CacheRead+usage.CacheWrite, usage.Output
			reply.Usage.CacheReadTokens, reply.Usage.CacheWriteTokens = usage.CacheRead, usage.CacheWrite
			if reason := event.Delta.StopReason; !slices.Contains([]string{"end_turn", "tool_use", "stop_sequence"}, reason) {
				reply.Abnormal = reason
			}
		case "content_block_start":
			block := &growing{messagesBlock: event.Block}
			block.text.WriteString(block.Text + block.Thinking)
			blocks = append(blocks, block)
		case "content_block_delta":
			if event.Index < 0 || event.Index >= len(blocks) {
				return errors.New("a delta came for a block that had not started")
			}
			blocks[event.Index].text.WriteString(event.Delta.Text + event.Delta.Thinking + event.Delta.PartialJSON)
			blocks[event.Index].Signature += event.Delta.Signature
		case "message_stop":
			for _, block := range blocks {
				reply.Blocks = block.appendTo(reply.Blocks, reply.Abnormal != "")
			}
			return nil
		}
	}
	if failure, ok := errors.AsType[*anthropic.Error](stream.Err()); ok {
		return refusalIn(0, []byte(failure.RawJSON()))
	}
	return cmp.Or(stream.Err(), errUnfinished)
}

func (g *growing) appendTo(blocks []fold.Block, cutShort bool) []fold.Block {
	block := fold.Block{Kind: fold.Thinking, Text: g.text.String(), Bound: true}
	switch {
	case g.Type == "text":
		block = fold.Block{Kind: fold.Text, Text: block.Text}
	case g.Type == "tool_use":
		if block.Text == "" && !cutShort {
			block.Text = string(g.Input)
		}
		block = fold.Block{Kind: fold.ToolCall, CallID: g.ID, Tool: g.Name, Text: block.Text}
	case g.Type == "thinking" && g.Signature != "":
		block.State = string(exactjson.Encode(object{"type": g.Type, "signature": g.Signature}))
	case g.Type == "redacted_thinking":
		block.State = string(exactjson.Encode(object{"type": g.Type, "data": g.Data}))
	default:
		return blocks
	}
	return append(blocks, block)
}
