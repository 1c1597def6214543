package modeltest

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// openAI is what OpenAI's two APIs share.
type openAI struct{}

const longestOpenAIName = 64

func (openAI) key(header http.Header) string {
	return strings.TrimPrefix(header.Get("Authorization"), "Bearer ")
}

func (openAI) refuse(w http.ResponseWriter, status int, code, message string) {
	send(w, status, object{"error": object{"type": "invalid_request_error", "code": code, "message": message}})
}

func (openAI) tooLong(int, int) (code, message string) {
	return "context_length_exceeded", "Your input exceeds the context window of this model."
}

type responses struct{ openAI }

func encrypted(id string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(id))) }

func (responses) read(r *Request) error {
	if err := json.Unmarshal([]byte(r.Body), r); err != nil {
		return err
	}
	if err := r.check(longestOpenAIName); err != nil {
		return err
	}
	switch {
	case !r.Stream:
		return errors.New("this stand-in only streams: set 'stream'")
	case len(r.CacheKey) > 64:
		return errors.New("invalid 'prompt_cache_key': string too long, expected a maximum length of 64")
	case r.MostOutput != nil && *r.MostOutput < 16:
		return errors.New("invalid 'max_output_tokens': integer below minimum value, expected a value >= 16")
	}
	for i, item := range r.Input {
		switch {
		case item.Type != "reasoning":
		case item.Encrypted != encrypted(item.ID) || item.Summary == nil:
			return fmt.Errorf("the encrypted content for item %s could not be verified", item.ID)
		case i+1 == len(r.Input) || r.Input[i+1].Role == "user" || r.Input[i+1].IsOutput():
			return fmt.Errorf("item %s of type 'reasoning' was provided without its required following item", item.ID)
		}
	}
	return nil
}

func (responses) answer(w http.ResponseWriter, request Request, reply reply) {
	emit, id := events(w), "resp_"+rand.Text()
	emit("response.created", object{"response": object{"id": id, "status": "in_progress"}})
	for i := range reply.items {
		if item := &reply.items[i]; item.Type == "reasoning" {
			item.Summary, item.Content = mustJSON([]object{{"type": "summary_text", "text": item.Text()}}), nil
			if strings.Contains(request.Body, `"reasoning.encrypted_content"`) {
				item.Encrypted = encrypted(item.ID)
			}
		}
		stream(emit, i, reply.items[i])
	}
	if reply.broken {
		return
	}
	in, status := request.Tokens(), "completed"
	usage := object{"input_tokens": in, "output_tokens": outputTokens, "total_tokens": in + outputTokens}
	response := object{"id": id, "model": request.Model, "output": reply.items, "usage": usage}
	if reason := reply.finish("", "", "max_output_tokens", "content_filter"); reason != "" {
		status, response["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	response["status"] = status
	emit("response."+status, object{"response": response})
}

// stream announces a message or a function call before it is done, since some clients wait for that.
func stream(emit func(string, object), index int, item Item) {
	var whole object
	_ = json.Unmarshal(mustJSON(item), &whole)
	switch item.Type {
	case "message":
		emit("response.output_item.added", object{"output_index": index, "item": object{"type": item.Type, "id": item.ID, "role": item.Role, "content": []object{}}})
		emit("response.output_text.delta", object{"output_index": index, "content_index": 0, "item_id": item.ID, "delta": item.Text()})
	case "function_call":
		whole["id"], whole["status"] = "fc_"+rand.Text(), "in_progress"
		emit("response.output_item.added", object{"output_index": index, "item": whole})
		whole["status"] = "completed"
	}
	emit("response.output_item.done", object{"output_index": index, "item": whole})
}
