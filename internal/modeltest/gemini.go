package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// gemini is the Gemini API's generateContent, for one request.
type gemini struct{ model, method string }

func (s *Server) serveGemini(w http.ResponseWriter, r *http.Request) {
	model, method, _ := strings.Cut(r.PathValue("call"), ":")
	s.serve(gemini{model, method})(w, r)
}

func (gemini) key(header http.Header) string { return header.Get("X-Goog-Api-Key") }

func (gemini) refuse(w http.ResponseWriter, status int, _, message string) {
	send(w, status, object{"error": object{"code": status, "message": message}})
}

func (gemini) tooLong(tokens, window int) (code, message string) {
	return "", fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)
}

type geminiContent struct {
	Role  string
	Parts []struct {
		Text                           string
		FunctionCall, FunctionResponse *struct {
			Name           string
			Args, Response json.RawMessage
		}
	}
}

func (g gemini) read(r *Request) error {
	var body struct {
		Contents          []geminiContent
		SystemInstruction geminiContent
		Tools             []struct{ FunctionDeclarations []struct{ Name string } }
	}
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil {
		return err
	}
	r.Model, r.Stream = g.model, g.method == "streamGenerateContent"
	for _, part := range body.SystemInstruction.Parts {
		r.Instructions += part.Text
	}
	for _, tool := range body.Tools {
		for _, function := range tool.FunctionDeclarations {
			r.Tools = append(r.Tools, Tool{Type: "function", Name: function.Name})
		}
	}
	// Calls and responses are paired by their order.
	calls, responses := 0, 0
	for _, content := range body.Contents {
		if len(content.Parts) == 0 {
			return errors.New("contents.parts must not be empty")
		}
		owed := calls
		for _, part := range content.Parts {
			switch {
			case part.FunctionCall != nil:
				calls++
				r.Input = append(r.Input, Item{Type: "function_call", CallID: fmt.Sprint(calls), Name: part.FunctionCall.Name, Arguments: string(part.FunctionCall.Args)})
			case part.FunctionResponse != nil:
				responses++
				r.Input = append(r.Input, Item{Type: "function_call_output", CallID: fmt.Sprint(responses), Output: mustJSON(string(part.FunctionResponse.Response))})
			default:
				r.Input = append(r.Input, Item{Type: "message", Role: strings.Replace(content.Role, "model", "assistant", 1), Content: mustJSON(part.Text)})
			}
		}
		if responses != owed {
			return errors.New("the number of function response parts must equal the number of function call parts of the function call turn")
		}
	}
	return r.check(longestOpenAIName)
}

func (gemini) answer(w http.ResponseWriter, request Request, reply reply) {
	parts := []object{}
	for _, item := range reply.items {
		if item.IsCall() {
			parts = append(parts, object{"functionCall": object{"name": item.Name, "args": json.RawMessage(item.Arguments)}})
		} else {
			parts = append(parts, object{"text": item.Text(), "thought": item.Type == "reasoning"})
		}
	}
	candidate := object{"content": object{"role": "model", "parts": parts}}
	if !reply.broken {
		candidate["finishReason"] = reply.finish("STOP", "STOP", "MAX_TOKENS", "SAFETY")
	}
	in := request.Tokens()
	whole := object{
		"candidates": []object{candidate}, "modelVersion": request.Model,
		"usageMetadata": object{"promptTokenCount": in, "candidatesTokenCount": outputTokens, "totalTokenCount": in + outputTokens},
	}
	if !request.Stream {
		send(w, http.StatusOK, whole)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprintf(w, "data: %s\n\n", mustJSON(whole))
}
