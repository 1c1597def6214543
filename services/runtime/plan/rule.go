package plan

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"strconv"
	"strings"

	"github.com/reins-dev/reins/internal/exactjson"
	"github.com/reins-dev/reins/internal/expr"
	"github.com/reins-dev/reins/services/runtime/harness"
)

// Rule names calls. One without a condition is written as its Tool alone.
type Rule struct {
	// Tool is a tool's name in which * stands for any text, or "shell:" and the words of a command.
	Tool string `json:"tool"`
	// When is a condition in CEL on the call's input.
	When string `json:"when,omitempty"`

	words     []string
	condition *expr.Condition
	// invalid says why When does not compile.
	invalid error
}

type longRule Rule

// UnmarshalJSONFrom reads either form and compiles it. A bad condition is left for the checker, whose errors name the line.
func (r *Rule) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var into any = &r.Tool
	if decoder.PeekKind() == '{' {
		into = (*longRule)(r)
	}
	if err := json.UnmarshalDecode(decoder, into); err != nil {
		return err
	}
	if command, isShell := strings.CutPrefix(r.Tool, shellTool+":"); isShell {
		r.words = patternWords(command)
	}
	if r.When != "" {
		r.condition, r.invalid = expr.Compile(r.When, "input", "tool")
	}
	return nil
}

// MarshalJSON writes the shorter form.
func (r Rule) MarshalJSON() ([]byte, error) {
	if r.When == "" {
		return json.Marshal(r.Tool)
	}
	return json.Marshal(longRule(r))
}

func (r Rule) String() string {
	if r.When == "" {
		return r.Tool
	}
	return r.Tool + " when " + r.When
}

// rules checks the lists of a plan, or of one MCP server, whose rules name its tools alone.
func (c *checker) rules(tools Tools, where jsontext.Pointer, ofServer bool) {
	for key, list := range map[string][]Rule{"allow": tools.Allow, "deny": tools.Deny} {
		for i, rule := range list {
			at := where.AppendToken(key).AppendToken(strconv.Itoa(i))
			isShell := strings.HasPrefix(rule.Tool, shellTool+":")
			switch {
			case ofServer:
				c.that(rule.Tool != "" && !isShell && !strings.HasPrefix(rule.Tool, "mcp:"), at, "must name one of this server's tools, without mcp:SERVER: in front")
			case isShell:
				c.that(rule.words != nil, at, "%q must be one plain command, such as shell:go test *", rule.Tool)
			default:
				c.that(canMatch(rule.Tool), at, "%q matches no tool; the tools are %s and mcp:SERVER:TOOL", rule.Tool, strings.Join(builtInTools, ", "))
			}
			c.that(rule.When != "" || c.doc.lines[at+"/when"] == 0, at+"/when", "is not valid CEL: it is empty")
			c.that(rule.invalid == nil, at+"/when", "is not valid CEL: %v", rule.invalid)
		}
	}
}

// subject is a call under judgement. Its input is read at most once, and only if a rule needs it.
type subject struct {
	harness.Call
	input    map[string]any
	unusable error
	nested   *survey
}

func (s *subject) fields() (map[string]any, error) {
	if s.input == nil && s.unusable == nil {
		if err := exactjson.Decode(s.Input, &s.input); err != nil || s.input == nil {
			s.unusable = errors.New("the input is not a JSON object")
		} else {
			s.typed(s.input)
		}
	}
	return s.input, s.unusable
}

// typed gives numbers CEL's types, in place, and keeps whole ones exact.
func (s *subject) typed(value any) any {
	switch value := value.(type) {
	case map[string]any:
		seen := map[string]bool{}
		for key, item := range value {
			// A tool that ignores case might read the one that the rule did not.
			if folded := strings.ToLower(strings.ToUpper(key)); seen[folded] {
				s.unusable = errors.New("the input has keys that differ only in case")
			} else {
				seen[folded] = true
			}
			value[key] = s.typed(item)
		}
	case []any:
		for i, item := range value {
			value[i] = s.typed(item)
		}
	case exactjson.Number:
		if whole, err := value.Int64(); err == nil {
			return whole
		} else if whole, err := strconv.ParseUint(value.String(), 10, 64); err == nil {
			return whole
		}
		near, _ := value.Float64() // One out of range is infinite, which compares rightly.
		return near
	}
	return value
}

// meets reports whether the call meets a rule's condition. With an error it does not.
func (s *subject) meets(rule Rule) (bool, error) {
	if rule.When == "" {
		return true, nil
	}
	input, err := s.fields()
	if err := cmp.Or(rule.invalid, err); err != nil {
		return false, err
	}
	return rule.condition.Holds(context.Background(), map[string]any{"input": input, "tool": s.Tool})
}
