package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/openai/openai-go/v3/packages/ssestream"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
)

// chat is the Chat Completions API, which many servers besides OpenAI's speak.
type chat struct{ openAI }

func (c chat) post(ctx context.Context, body []byte) (*http.Response, error) {
	return c.postTo(ctx, "chat/completions", body)
}

func (c chat) body(request native.Request, own states) []byte {
	head := object{"model": request.Model, "stream": true, "stream_options": object{"include_usage": true}}
	var tools []object
	for _, tool := range request.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": acceptable(tool.Schema)}})
	}
	head["tools"] = tools
	if c.MaxOutputTokens > 0 {
		head["max_completion_tokens"] = c.MaxOutputTokens
	}
	if c.Thinking != "" {
		head["reasoning_effort"] = c.effort()
	}
	conversation := request.Encode(func(message fold.Message) []byte { return chatMessages(message, own) })
	return withArray(head, "messages", slices.Insert(conversation, 0, list(object{"role": "system", "content": request.System})))
}

func chatMessages(message fold.Message, own states) []byte {
	whole, text := object{"role": message.Role}, ""
	var calls, results []object
	for _, block := range message.Blocks {
		switch state := own.of(block); block.Kind {
		case fold.Thinking:
			if state != nil {
				whole[string(state)] = block.Text
			}
		case fold.ToolCall:
			call := object{"id": block.CallID, "type": "function", "function": object{"name": block.Tool, "arguments": block.Text}}
			if state != nil {
				call["extra_content"] = state
			}
			calls = append(calls, call)
		case fold.ToolResult:
			results = append(results, object{"role": "tool", "tool_call_id": block.CallID, "content": block.Text})
		default:
			text += block.Text
		}
	}
	if results != nil {
		return list(results...)
	}
	if whole["content"] = text; calls != nil {
		whole["tool_calls"] = calls
	}
	return list(whole)
}

type chatCall struct {
	Index    int
	ID       string
	Function struct{ Name, Arguments string }
	// Extra is where some servers put a signature, which they want back.
	Extra json.RawMessage `json:"extra_content"`
}

type chatChunk struct {
	Choices []struct {
		Delta struct {
			Content, Refusal string

			Reasoning string     `json:"reasoning_content"`
			Calls     []chatCall `json:"tool_calls"`
		}
		Finish string `json:"finish_reason"`
	}
	Usage *struct {
		Input   int64        `json:"prompt_tokens"`
		Details inputDetails `json:"prompt_tokens_details"`
		Output  int64        `json:"completion_tokens"`
	}
}

type growingCall struct {
	chatCall
	arguments strings.Builder
}

func (chat) read(response *http.Response, reply *native.Reply) error {
	var text, reasoning strings.Builder
	var calls []*growingCall
	finish := ""
	stream := ssestream.NewStream[chatChunk](ssestream.NewDecoder(response), nil)
	for stream.Next() {
		chunk := stream.Current()
		if usage := chunk.Usage; usage != nil {
			reply.Usage = harness.Usage{
				InputTokens: usage.Input, CacheReadTokens: usage.Details.Cached, CacheWriteTokens: usage.Details.Written, OutputTokens: usage.Output,
			}
		}
		for _, choice := range chunk.Choices {
			text.WriteString(choice.Delta.Content + choice.Delta.Refusal)
			reasoning.WriteString(choice.Delta.Reasoning)
			for _, delta := range choice.Delta.Calls {
				calls = grow(calls, delta)
			}
			finish = cmp.Or(choice.Finish, finish)
		}
	}
	if finish == "" || stream.Err() != nil {
		return whyEnded(stream.Err())
	}
	if finish != "stop" && finish != "tool_calls" {
		reply.Abnormal = finish
	}
	if reasoning.Len() > 0 { // Its state is the field that it goes back in.
		reply.Blocks = append(reply.Blocks, fold.Block{Kind: fold.Thinking, Text: reasoning.String(), State: "reasoning_content"})
	}
	if text.Len() > 0 {
		reply.Blocks = append(reply.Blocks, fold.Block{Kind: fold.Text, Text: text.String()})
	}
	for _, call := range calls {
		reply.Blocks = append(reply.Blocks, fold.Block{
			Kind: fold.ToolCall, CallID: call.ID, Tool: call.Function.Name, Text: call.arguments.String(), State: string(call.Extra),
		})
	}
	return nil
}

// grow adds a delta to its call. Some servers give every call the same index, so a new id begins a new call too.
func grow(calls []*growingCall, delta chatCall) []*growingCall {
	for _, call := range slices.Backward(calls) {
		if call.Index == delta.Index && (delta.ID == "" || delta.ID == call.ID) {
			call.Function.Name = cmp.Or(call.Function.Name, delta.Function.Name)
			call.arguments.WriteString(delta.Function.Arguments)
			if delta.Extra != nil {
				call.Extra = delta.Extra
			}
			return calls
		}
	}
	call := &growingCall{chatCall: delta}
	call.arguments.WriteString(delta.Function.Arguments)
	return append(calls, call)
}
