package modeltest

import (
	"crypto/rand"
	"encoding/json"
	"strings"
)

// Item is an entry of a request's input or of a reply.
type Item struct {
	Type      string          `json:"type"`
	ID        string          `json:"id,omitempty"`
	Role      string          `json:"role,omitempty"`
	Content   json.RawMessage `json:"content,omitempty"`
	CallID    string          `json:"call_id,omitempty"`
	Namespace string          `json:"namespace,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments string          `json:"arguments,omitempty"`
	Input     string          `json:"input,omitempty"`
	Output    json.RawMessage `json:"output,omitempty"`
	Tools     []Tool          `json:"tools,omitempty"`
	// Summary and Encrypted belong to reasoning.
	Summary   json.RawMessage `json:"summary,omitempty"`
	Encrypted string          `json:"encrypted_content,omitempty"`

	direct func(*reply)
}

// Say is a message from the model.
func Say(text string) Item {
	content := []map[string]string{{"type": "output_text", "text": text}}
	return Item{Type: "message", ID: "msg_" + rand.Text(), Role: "assistant", Content: mustJSON(content)}
}

// Call is a function call. The name may be NAMESPACE.NAME, and arguments is anything that marshals to JSON.
func Call(name string, arguments any) Item {
	item := Item{Type: "function_call", CallID: "call_" + rand.Text(), Name: name, Arguments: string(mustJSON(arguments))}
	if namespace, rest, found := strings.Cut(name, "."); found {
		item.Namespace, item.Name = namespace, rest
	}
	return item
}

// Custom is a call of a tool that takes free text.
func Custom(name, input string) Item {
	return Item{Type: "custom_tool_call", CallID: "call_" + rand.Text(), Name: name, Input: input}
}

// IsCall reports whether the item is a tool call.
func (i Item) IsCall() bool { return i.Type == "function_call" || i.Type == "custom_tool_call" }

// IsOutput reports whether the item is a tool's result.
func (i Item) IsOutput() bool { return strings.HasSuffix(i.Type, "_call_output") }

// Text returns the words of a message or of a tool's result, which the API allows as a string or in parts.
func (i Item) Text() string {
	raw := i.Content
	if i.IsOutput() {
		raw = i.Output
	}
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return text
	}
	var parts []struct{ Text string }
	_ = json.Unmarshal(raw, &parts)
	for _, part := range parts {
		text += part.Text
	}
	return text
}
