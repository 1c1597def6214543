package native

import (
	"context"

	"github.com/reins-dev/reins/services/runtime/fold"
	"github.com/reins-dev/reins/services/runtime/plan"
)

// Scripted is a model that plays the same list of replies in every turn, whatever it is told.
// The loop builds no transcript for it.
type Scripted []plan.Reply

// Reply goes by how often the model has spoken since a person last did.
func (s Scripted) Reply(_ context.Context, request Request) (Reply, error) {
	index := 0
	for _, message := range request.Messages {
		switch message.Role {
		case fold.User:
			index = 0
		case fold.Assistant:
			index++
		}
	}
	return s.at(index), nil
}

func (s Scripted) at(index int) (reply Reply) {
	if index >= len(s) {
		return reply
	}
	if text := s[index].Text; text != "" {
		reply.Blocks = []fold.Block{{Kind: fold.Text, Text: text}}
	}
	for _, call := range s[index].AllCalls() {
		reply.Blocks = append(reply.Blocks, fold.Block{Kind: fold.ToolCall, Tool: call.Tool, Text: string(call.Input)})
	}
	return reply
}
