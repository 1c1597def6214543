package codex

import (
	"encoding/json/v2"
	"strconv"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/child"
)

// asyncQuestionCall is for questions that come as a message, while the model carries on.
func asyncQuestionCall(asked item) harness.Call {
	var questions []child.Question
	for i, q := range asked.Questions {
		next := child.Question{ID: "q" + strconv.Itoa(i+1), Question: q.Title}
		for _, label := range q.Options {
			next.Options = append(next.Options, child.Option{Label: label})
		}
		questions = append(questions, next)
	}
	return child.QuestionCall(questions)
}

// answers puts a person's answer in Codex's form. The engine has checked it against the call's schema.
func answers(s harness.Step) object {
	var input child.QuestionInput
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
