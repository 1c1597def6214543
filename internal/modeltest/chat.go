package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type chat struct{ openAI }

type chatMessage struct {
	Role       string
	Content    json.RawMessage
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func (chat) read(r *Request) error {
	var body struct {
		Model    string
		Stream   bool
		Messages []chatMessage
		Tools    []struct{ Function Tool }
	}
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil {
		return err
	}
	r.Model, r.Stream = body.Model, body.Stream
	for _, tool := range body.Tools {
		r.Tools = append(r.Tools, Tool{Type: "function", Name: tool.Function.Name, Parameters: tool.Function.Parameters})
	}
	owed := 0
	for i, message := range body.Messages {
		item := Item{Type: "message", Role: message.Role, Content: message.Content}
		switch {
		case !slices.Contains([]string{"system", "developer", "user", "assistant", "tool"}, message.Role):
			return fmt.Errorf("messages[%d].role: invalid value %q", i, message.Role)
		case (message.Role == "tool") != (owed > 0):
			return fmt.Errorf("messages[%d]: 'tool_calls' must be followed by a tool message for each, and by no other", i)
		case len(message.ToolCalls) == 0 && (message.Content == nil || string(message.Content) == "null"):
			return fmt.Errorf("messages[%d].content: expected a string, got null", i)
		case message.ToolCalls != nil && len(message.ToolCalls) == 0:
			return fmt.Errorf("messages[%d].tool_calls: empty array", i)
		case message.Role == "tool":
			owed--
			r.Input = append(r.Input, Item{Type: "function_call_output", CallID: message.ToolCallID, Output: message.Content})
		case message.Role == "system" || message.Role == "developer":
			r.Instructions += item.Text()
		case item.Text() != "":
			r.Input = append(r.Input, item)
		}
		for _, call := range message.ToolCalls {
			if owed++; len(call.ID) > 40 {
				return errors.New("tool_calls.id: string too long")
			}
			r.Input = append(r.Input, Item{Type: "function_call", CallID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments})
		}
	}
	return r.check(longestOpenAIName)
}

func (chat) answer(w http.ResponseWriter, request Request, reply reply) {
	id, in := "chatcmpl-"+rand.Text(), request.Tokens()
	usage := object{"prompt_tokens": in, "completion_tokens": outputTokens, "total_tokens": in + outputTokens}
	finish := reply.finish("stop", "tool_calls", "length", "content_filter")
	completion := func(kind string, choices ...object) object {
		return object{"id": id, "object": kind, "created": 1, "model": request.Model, "choices": append([]object{}, choices...)}
	}
	deltas, text := []object{{"role": "assistant"}}, ""
	var calls []object
	for _, item := range reply.items {
		switch {
		case item.IsCall():
			call := func(arguments string) object {
				return object{"index": len(calls), "id": item.CallID, "type": "function", "function": object{"name": item.Name, "arguments": arguments}}
			}
			deltas = append(deltas, object{"tool_calls": []object{call("")}})
			for _, part := range halves(item.Arguments) {
				deltas = append(deltas, object{"tool_calls": []object{{"index": len(calls), "function": object{"arguments": part}}}})
			}
			calls = append(calls, call(item.Arguments))
		case item.Type == "reasoning":
			deltas = append(deltas, object{"reasoning_content": item.Text()})
		default:
			text += item.Text()
			for _, part := range halves(item.Text()) {
				deltas = append(deltas, object{"content": part})
			}
		}
	}
	if !request.Stream {
		message := object{"role": "assistant", "content": text, "tool_calls": calls}
		whole := completion("chat.completion", object{"index": 0, "message": message, "finish_reason": finish})
		whole["usage"] = usage
		send(w, http.StatusOK, whole)
		return
	}
	const kind = "chat.completion.chunk"
	w.Header().Set("Content-Type", "text/event-stream")
	emit := func(chunk object) { fmt.Fprintf(w, "data: %s\n\n", mustJSON(chunk)) }
	for _, delta := range deltas {
		emit(completion(kind, object{"index": 0, "delta": delta}))
	}
	if reply.broken {
		return
	}
	emit(completion(kind, object{"index": 0, "delta": object{}, "finish_reason": finish}))
	if strings.Contains(request.Body, `"include_usage"`) {
		last := completion(kind)
		last["usage"] = usage
		emit(last)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}
