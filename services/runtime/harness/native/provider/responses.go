package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
)

// responses is OpenAI's Responses API, with nothing stored on its side.
type responses struct{ openAI }

func (r responses) post(ctx context.Context, body []byte) (*http.Response, error) {
	return r.postTo(ctx, "responses", body)
}

func (r responses) body(request native.Request, own states) []byte {
	head := object{
		"model": request.Model, "instructions": request.System, "stream": true, "store": false,
		"include": []string{"reasoning.encrypted_content"}, "prompt_cache_key": request.CacheKey,
	}
	var tools []object
	for _, tool := range request.Tools {
		// Strict mode, which is the default, would make every optional argument required.
		tools = append(tools, object{"type": "function", "name": tool.Name, "description": tool.Description, "parameters": acceptable(tool.Schema), "strict": false})
	}
	head["tools"] = tools
	if r.MaxOutputTokens > 0 {
		head["max_output_tokens"] = r.MaxOutputTokens
	}
	if r.Thinking != "" {
		head["reasoning"] = object{"effort": r.effort()}
	}
	return withArray(head, "input", request.Encode(func(message fold.Message) []byte { return itemsOf(message, own) }))
}

// itemsOf leaves out the ids of calls and messages. With them, the provider insists on reasoning that may be folded.
func itemsOf(message fold.Message, own states) []byte {
	var items []any
	for _, block := range message.Blocks {
		switch state := own.of(block); block.Kind {
		case fold.Thinking:
			if state != nil {
				items = append(items, state)
			}
		case fold.ToolCall:
			items = append(items, object{"type": "function_call", "call_id": block.CallID, "name": block.Tool, "arguments": block.Text})
		case fold.ToolResult:
			items = append(items, object{"type": "function_call_output", "call_id": block.CallID, "output": block.Text})
		default:
			item := object{"type": "message", "role": message.Role, "content": block.Text}
			if state != nil {
				item["phase"] = state
			}
			items = append(items, item)
		}
	}
	return list(items...)
}

type responsesEvent struct {
	refusal
	Item     json.RawMessage
	Response struct {
		Output     []json.RawMessage
		Error      refusal
		Incomplete struct{ Reason string } `json:"incomplete_details"`
		Usage      struct {
			Input   int64        `json:"input_tokens"`
			Details inputDetails `json:"input_tokens_details"`
			Output  int64        `json:"output_tokens"`
		}
	}
}

func (responses) read(response *http.Response, reply *native.Reply) error {
	var items []json.RawMessage
	stream := ssestream.NewStream[responsesEvent](ssestream.NewDecoder(response), nil)
	for stream.Next() {
		event := stream.Current()
		usage := event.Response.Usage
		reply.Usage = harness.Usage{
			InputTokens: usage.Input, CacheReadTokens: usage.Details.Cached, CacheWriteTokens: usage.Details.Written, OutputTokens: usage.Output,
		}
		switch event.Type {
		case "error":
			return &event.refusal
		case "response.failed":
			return &event.Response.Error
		case "response.output_item.done":
			items = append(items, event.Item)
		case "response.incomplete":
			reply.Abnormal = cmp.Or(event.Response.Incomplete.Reason, "incomplete")
			fallthrough
		case "response.completed":
			if len(items) < len(event.Response.Output) { // An item that was cut short is never done.
				items = event.Response.Output
			}
			return addItems(reply, items)
		}
	}
	return whyEnded(stream.Err())
}

func addItems(reply *native.Reply, items []json.RawMessage) error {
	for _, text := range items {
		var item struct {
			Type, Name, Arguments, Phase string

			CallID    string `json:"call_id"`
			Encrypted string `json:"encrypted_content"`
			Content   []struct{ Text, Refusal string }
		}
		if err := json.Unmarshal(text, &item); err != nil {
			return err
		}
		switch {
		case item.Type == "function_call":
			reply.Blocks = append(reply.Blocks, fold.Block{Kind: fold.ToolCall, CallID: item.CallID, Tool: item.Name, Text: item.Arguments})
		case item.Type == "reasoning" && item.Encrypted != "":
			reply.Blocks = append(reply.Blocks, fold.Block{Kind: fold.Thinking, State: string(text)})
		case item.Type == "message":
			block := fold.Block{Kind: fold.Text}
			for _, part := range item.Content {
				block.Text += part.Text + part.Refusal
			}
			if item.Phase != "" {
				block.State = string(exactjson.Encode(item.Phase))
			}
			reply.Blocks = append(reply.Blocks, block)
		}
	}
	return nil
}
