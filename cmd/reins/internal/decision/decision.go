// Package decision builds the answers that a person gives.
package decision

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"maps"
	"slices"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/exactjson"
)

// Approve lets an action run. input is an edit, an answer or nothing.
func Approve(input string, forSession bool) *supervisev1.Decision {
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{InputJson: input, ForSession: forSession}}}
}

// Reject refuses an action, and with cancel ends its turn.
func Reject(note string, cancel bool) *supervisev1.Decision {
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: note, Cancel: cancel}}}
}

// shape is as much of an answer's schema as decides how to ask for it.
type shape struct {
	Type       any                       `json:"type"`
	Title      string                    `json:"title"`
	Properties map[string]jsontext.Value `json:"properties"`
}

// shapeOf reads each schema by itself, since one may be just true or false.
func shapeOf(schema jsontext.Value) (s shape) {
	_ = json.Unmarshal(schema, &s)
	return s
}

// value reads a line as JSON only where text is not what is wanted.
func (s shape) value(line string) jsontext.Value {
	if s.Type != nil && s.Type != "string" && jsontext.Value(line).IsValid() {
		return jsontext.Value(line)
	}
	return exactjson.Encode(line)
}

// Form makes an answer out of typed lines: one for each property of its schema, or else one in all.
type Form struct {
	whole  shape
	left   []string
	filled map[string]jsontext.Value
}

// NewForm returns an empty form. The schema may be empty.
func NewForm(schema string) *Form {
	f := &Form{whole: shapeOf(jsontext.Value(schema)), filled: map[string]jsontext.Value{}}
	f.left = slices.Sorted(maps.Keys(f.whole.Properties))
	return f
}

// Next names the property that the next line is for, if there is one.
func (f *Form) Next() (name, title string, ok bool) {
	if len(f.left) == 0 {
		return "", "", false
	}
	return f.left[0], cmp.Or(shapeOf(f.whole.Properties[f.left[0]]).Title, "?"), true
}

// Fill takes a line, and returns the answer's JSON if that was the last.
func (f *Form) Fill(line string) (answer string, done bool) {
	if len(f.left) == 0 {
		return string(f.whole.value(line)), true
	}
	f.filled[f.left[0]] = shapeOf(f.whole.Properties[f.left[0]]).value(line)
	if f.left = f.left[1:]; len(f.left) > 0 {
		return "", false
	}
	return string(exactjson.Encode(f.filled)), true
}
