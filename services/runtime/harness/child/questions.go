package child

import (
	"strconv"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// AskUser is the tool of a question.
const AskUser = "ask_user"

// Question is one of the things that a model asks at once.
type Question struct {
	ID       string   `json:"id"`
	Question string   `json:"question"`
	Options  []Option `json:"options,omitempty"`
}

// Option is a suggested answer.
type Option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

// QuestionInput is the input of AskUser.
type QuestionInput struct {
	Questions []Question `json:"questions"`
}

// QuestionCall asks for a string, or for several questions an object of strings by question id.
// Options are only suggestions: the user can always write something else.
func QuestionCall(questions []Question) harness.Call {
	var lines, ids []string
	properties := object{}
	for _, q := range questions {
		line, schema := q.Question, object{"type": "string", "title": q.Question}
		var labels []string
		for _, o := range q.Options {
			labels = append(labels, o.Label)
		}
		if len(labels) > 0 {
			line, schema["examples"] = line+" ("+strings.Join(labels, " / ")+")", labels
		}
		if properties[q.ID] != nil {
			return harness.Call{Tool: AskUser, Input: exactjson.Encode(QuestionInput{questions}), Invalid: "two questions have the id " + strconv.Quote(q.ID)}
		}
		lines, ids, properties[q.ID] = append(lines, line), append(ids, q.ID), schema
	}
	var schema any = object{"type": "object", "properties": properties, "required": ids, "additionalProperties": false}
	if len(ids) == 1 {
		schema = properties[ids[0]]
	}
	return harness.Call{
		Tool:     AskUser,
		Input:    exactjson.Encode(QuestionInput{questions}),
		Prompt:   Quote(strings.Join(lines, "\n")),
		Question: true,
		Schema:   exactjson.Encode(schema),
	}
}

// Answered is the result of a question.
func Answered(s harness.Step) harness.Result {
	return harness.Result{Output: exactjson.Encode(object{"answer": s.Answer})}
}
