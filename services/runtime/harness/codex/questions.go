package codex

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/services/runtime/harness"
)

const askUser = "ask_user"

type question struct {
	ID       string   `json:"id"`
	Question string   `json:"question"`
	Options  []option `json:"options,omitempty"`
}

type option struct {
	Label       string `json:"label"`
	Description string `json:"description,omitempty"`
}

type questionInput struct {
	Questions []question `json:"questions"`
}

// questionCall asks for a string, or for several questions an object of strings by question id.
// Options are only suggestions: Codex promises the model that the user can always write something else.
func questionCall(questions []question) harness.Call {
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
			return harness.Call{Tool: askUser, Input: exactjson.Encode(questionInput{questions}), Invalid: "two questions have the id " + strconv.Quote(q.ID)}
		}
		lines, ids, properties[q.ID] = append(lines, line), append(ids, q.ID), schema
	}
	var schema any = object{"type": "object", "properties": properties, "required": ids, "additionalProperties": false}
	if len(ids) == 1 {
		schema = properties[ids[0]]
	}
	return harness.Call{
		Tool:     askUser,
		Input:    exactjson.Encode(questionInput{questions}),
		Prompt:   clipTo(strings.Join(lines, "\n"), maxQuote),
		Question: true,
		Schema:   exactjson.Encode(schema),
	}
}

// asyncQuestionCall is for questions that come as a message, while the model carries on.
func asyncQuestionCall(asked item) harness.Call {
	var questions []question
	for i, q := range asked.Questions {
		next := question{ID: "q" + strconv.Itoa(i+1), Question: q.Title}
		for _, label := range q.Options {
			next.Options = append(next.Options, option{Label: label})
		}
		questions = append(questions, next)
	}
	return questionCall(questions)
}

// answers puts a person's answer in Codex's form. The engine has checked it against the call's schema.
func answers(s harness.Step) object {
	var input questionInput
	_ = json.Unmarshal(s.Input, &input)
	given := map[string]string{}
	if len(input.Questions) == 1 {
		var only string
		_ = json.Unmarshal(s.Answer, &only)
		given[input.Questions[0].ID] = only
	} else {
		_ = json.Unmarshal(s.Answer, &given)
	}
	result := object{}
	for id, text := range given {
		result[id] = object{"answers": []string{text}}
	}
	return result
}

func answered(s harness.Step) harness.Result {
	return harness.Result{Output: exactjson.Encode(object{"answer": s.Answer})}
}
