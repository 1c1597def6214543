package modeltest

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"strings"
)

const mostMarkers, longestAnthropicName = 4, 128

// block is a content block, or a tool.
type block struct {
	Type, Text, Thinking, Signature, ID, Name, Description string

	Input, Content json.RawMessage
	ToolUseID      string          `json:"tool_use_id"`
	InputSchema    json.RawMessage `json:"input_schema"`
	CacheControl   *struct{}       `json:"cache_control"`
}

// blocks is content, which may be written as a string.
type blocks []block

func (b *blocks) UnmarshalJSON(text []byte) error {
	if text[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(text, &(*b)[0].Text)
	}
	return json.Unmarshal(text, (*[]block)(b))
}

// prompt walks a request in the order in which it is cached.
type prompt struct {
	*anthropic
	request       *Request
	hash          hash.Hash
	size, markers int
	hit           int
}

func (p *prompt) add(role string, b block) {
	for _, part := range []string{role, b.Type, b.Text, b.Thinking, b.ID, b.Name, b.Description, string(b.Input), string(b.Content), string(b.InputSchema)} {
		fmt.Fprintf(p.hash, "%d:%s", len(part), part)
		p.size += len(part)
	}
	key, tokens := string(p.hash.Sum(nil)), min(p.size/bytesPerToken, p.request.Tokens())
	if _, cached := p.cache.Load(key); cached {
		p.hit = tokens
	}
	if b.CacheControl != nil {
		p.markers++
		p.cache.Store(key, true)
		p.request.cached, p.request.written = p.hit, tokens-p.hit
	}
}

func (a *anthropic) read(r *Request) error {
	var body struct {
		Model     string
		Stream    bool
		MaxTokens int `json:"max_tokens"`
		System    blocks
		Tools     []block
		Messages  []struct {
			Role    string
			Content blocks
		}
	}
	switch err := json.Unmarshal([]byte(r.Body), &body); {
	case err != nil:
		return err
	case r.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case body.MaxTokens < 1:
		return errors.New("max_tokens: field required")
	case len(body.Messages) == 0 || body.Messages[0].Role != "user" || body.Messages[len(body.Messages)-1].Role == "assistant":
		return errors.New("messages: the conversation must begin and end with a user message")
	}
	r.Model, r.Stream = body.Model, body.Stream
	p := prompt{anthropic: a, request: r, hash: sha256.New()}
	for _, tool := range body.Tools {
		if _, err := checkTop(tool.InputSchema); err != nil && (tool.Type == "" || tool.Type == "custom") {
			return fmt.Errorf("tools.%s.input_schema: %w", tool.Name, err)
		}
		p.add("tool", tool)
		r.Tools = append(r.Tools, Tool{Type: "function", Name: tool.Name})
	}
	for _, part := range body.System {
		if strings.TrimSpace(part.Text) == "" {
			return errors.New("system: text content blocks must be non-empty")
		}
		p.add("system", part)
		r.Instructions += part.Text
	}
	owed := 0
	for i, message := range body.Messages {
		if len(message.Content) == 0 || message.Role != "user" && message.Role != "assistant" && message.Role != "system" {
			return fmt.Errorf("messages.%d: needs content, and a known role", i)
		}
		// Neighbours with the same role are one message.
		if i == 0 || message.Role != body.Messages[i-1].Role {
			r.prefix = p.hash.Sum(nil)
			if owed > 0 && message.Role != "user" {
				return fmt.Errorf("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after", i)
			}
		}
		for j, b := range message.Content {
			if err := r.addBlock(message.Role, b, &owed); err != nil {
				return fmt.Errorf("messages.%d.content.%d: %w", i, j, err)
			}
			p.add(message.Role, b)
		}
	}
	if r.prefix = p.hash.Sum(nil); p.markers > mostMarkers {
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided, found %d", mostMarkers, p.markers)
	}
	return r.check(longestAnthropicName)
}

// addBlock checks a block and adds it to Input. owed counts the calls that lack a result.
func (r *Request) addBlock(role string, b block, owed *int) error {
	switch {
	case role == "user" && *owed > 0 && b.Type != "tool_result":
		return errors.New("`tool_use` ids were found without `tool_result` blocks immediately after")
	case (b.Type == "tool_use" || b.Type == "thinking") && role != "assistant", b.Type == "tool_result" && role != "user":
		return fmt.Errorf("a %s message cannot hold a `%s` block", role, b.Type)
	}
	switch b.Type {
	case "text":
		if strings.TrimSpace(b.Text) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		r.Input = append(r.Input, Item{Type: "message", Role: role, Content: mustJSON(b.Text)})
	case "thinking":
		if b.CacheControl != nil {
			return errors.New("thinking.cache_control: extra inputs are not permitted")
		}
		if b.Signature != sign(r.prefix, b.Thinking) {
			return errors.New("invalid `signature` in `thinking` block: the block is bound to a different conversation")
		}
		r.Input = append(r.Input, Item{Type: "reasoning", Content: mustJSON(b.Thinking)})
	case "tool_use":
		if !strings.HasPrefix(string(b.Input), "{") {
			return errors.New("tool_use.input: input should be a valid dictionary")
		}
		*owed++
		r.Input = append(r.Input, Item{Type: "function_call", CallID: b.ID, Name: b.Name, Arguments: string(b.Input)})
		return checkName("tool_use.id", b.ID, longestAnthropicName)
	case "tool_result":
		*owed--
		r.Input = append(r.Input, Item{Type: "function_call_output", CallID: b.ToolUseID, Output: b.Content})
	}
	return nil
}
