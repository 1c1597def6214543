package modeltest

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// anthropic is the Messages API, with a prompt cache that never expires.
type anthropic struct {
	// cache holds the hash of each prefix that ended at a marker.
	cache sync.Map
}

func (*anthropic) key(header http.Header) string {
	return cmp.Or(header.Get("X-Api-Key"), strings.TrimPrefix(header.Get("Authorization"), "Bearer "))
}

func (*anthropic) refuse(w http.ResponseWriter, status int, _, message string) {
	kinds := map[int]string{400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
	send(w, status, object{"type": "error", "error": object{"type": cmp.Or(kinds[status], "api_error"), "message": message}})
}

func (*anthropic) tooLong(tokens, window int) (code, message string) {
	return "", fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}

// sign binds thinking to the system prompt, the tools and the messages before its own.
func sign(prefix []byte, thinking string) string {
	return fmt.Sprintf("%x", sha256.Sum256(append([]byte(thinking), prefix...)))
}

func (*anthropic) answer(w http.ResponseWriter, request Request, reply reply) {
	usage := object{
		"input_tokens": request.Tokens() - request.cached - request.written, "output_tokens": outputTokens,
		"cache_read_input_tokens": request.cached, "cache_creation_input_tokens": request.written,
	}
	finish := reply.finish("end_turn", "tool_use", "max_tokens", "refusal")
	message := object{"id": "msg_" + rand.Text(), "type": "message", "role": "assistant", "model": request.Model, "usage": usage}
	content := []object{}
	if !request.Stream {
		for _, item := range reply.items {
			_, _, whole := anthropicBlock(request, item)
			content = append(content, whole)
		}
		message["content"], message["stop_reason"] = content, finish
		send(w, http.StatusOK, message)
		return
	}
	emit := events(w)
	message["content"], usage["output_tokens"] = content, 1
	emit("message_start", object{"message": message})
	emit("ping", object{})
	for i, item := range reply.items {
		start, deltas, _ := anthropicBlock(request, item)
		emit("content_block_start", object{"index": i, "content_block": start})
		for _, delta := range deltas {
			emit("content_block_delta", object{"index": i, "delta": delta})
		}
		emit("content_block_stop", object{"index": i})
	}
	if !reply.broken {
		emit("message_delta", object{"delta": object{"stop_reason": finish, "stop_sequence": nil}, "usage": object{"output_tokens": outputTokens}})
		emit("message_stop", object{})
	}
}

// anthropicBlock returns an item as it is streamed, and as it is sent whole.
func anthropicBlock(request Request, item Item) (start object, deltas []object, whole object) {
	split := func(kind, field, text string) {
		for _, part := range halves(text) {
			deltas = append(deltas, object{"type": kind, field: part})
		}
	}
	switch text := item.Text(); {
	case item.IsCall():
		split("input_json_delta", "partial_json", item.Arguments)
		return object{"type": "tool_use", "id": item.CallID, "name": item.Name, "input": object{}}, deltas,
			object{"type": "tool_use", "id": item.CallID, "name": item.Name, "input": json.RawMessage(item.Arguments)}
	case item.Type == "reasoning":
		split("thinking_delta", "thinking", text)
		signature := sign(request.prefix, text)
		return object{"type": "thinking", "thinking": "", "signature": ""}, append(deltas, object{"type": "signature_delta", "signature": signature}),
			object{"type": "thinking", "thinking": text, "signature": signature}
	default:
		split("text_delta", "text", text)
		return object{"type": "text", "text": ""}, deltas, object{"type": "text", "text": text}
	}
}
