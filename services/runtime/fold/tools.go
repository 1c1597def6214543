package fold

import (
	"encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The names of the tools that Engine.Recall and Engine.Unfold serve.
const (
	RecallTool = "recall"
	UnfoldTool = "unfold"
)

// ToolSpec describes a tool to a model.
type ToolSpec struct {
	Name, Description string
	// Schema is the JSON Schema of the arguments.
	Schema string
}

// Tools returns the tools that give folded content back. Offer them from a conversation's first call on: adding a
// tool later changes the prefix.
func Tools() []ToolSpec {
	return []ToolSpec{{
		Name: RecallTool,
		Description: "Read older content of this conversation that was shortened to a digest with a {#CODE FOLDED} marker. " +
			"Give code for the original, with lines or search for a part of it, or search alone to look through all that is folded. " +
			`The code "index" lists what is folded. Never copy a marker or a digest into another tool's arguments.`,
		Schema: `{"type":"object","properties":{` +
			`"code":{"type":"string","description":"The CODE of a marker."},` +
			`"lines":{"type":"string","description":"A line or a range, from 1, such as 40-80."},` +
			`"search":{"type":"string","description":"Text to find, in any case. Not a pattern."},` +
			`"offset":{"type":"integer","minimum":0,"description":"Where to go on from, as a cut answer tells you."}` +
			`},"additionalProperties":false}`,
	}, {
		Name: UnfoldTool,
		Description: "Put folded content back in its place for the rest of the conversation. " +
			"This makes every later step cost more, so prefer " + RecallTool + ".",
		Schema: `{"type":"object","properties":{` +
			`"codes":{"type":"array","items":{"type":"string"},"minItems":1,"description":"The CODE of each marker."}` +
			`},"required":["codes"],"additionalProperties":false}`,
	}}
}

var markerPattern = regexp.MustCompile(`\{#([0-9a-z]+)` + regexp.QuoteMeta(markerEnd))

// CheckCall refuses a new call whose arguments hold a fold marker: the model has copied a digest, and running the
// call would write that in place of the real content. The error is meant for the model.
func CheckCall(tool, arguments string) error {
	if tool == RecallTool || tool == UnfoldTool {
		return nil
	}
	found := markerPattern.FindStringSubmatch(arguments)
	if found == nil && strings.Contains(arguments, `\u`) {
		found = markerPattern.FindStringSubmatch(splice(arguments, func(l literal) string { return l.value }))
	}
	if found == nil {
		return nil
	}
	return fmt.Errorf("not run: the arguments hold a fold marker, which only stands in for older content; "+
		"write the content out in full (%s with code %q returns it)", RecallTool, found[1])
}

// Unfold serves UnfoldTool. It returns the tool's result and a layer, which is nil if all was unfolded already.
// Journal and apply the layer before the next Pass or Unfold. An error is meant for the model.
func (e *Engine) Unfold(arguments string) (string, *Layer, error) {
	var input struct {
		Codes []string `json:"codes"`
	}
	if err := decode(arguments, &input); err != nil {
		return "", nil, err
	}
	if len(input.Codes) == 0 {
		return "", nil, errors.New("codes: give at least one")
	}
	d := e.draft(Unfolded, 0)
	done := map[int]bool{}
	for _, code := range input.Codes {
		i, err := e.lookUp(code)
		if err != nil {
			return "", nil, err
		}
		b := &e.blocks[i]
		if done[i] || !b.hidden() {
			continue
		}
		if !b.restorable() {
			return "", nil, fmt.Errorf("code %q cannot be put back in its place: read it with %s", code, RecallTool)
		}
		done[i] = true
		d.layer.Unfold = append(d.layer.Unfold, b.id)
		d.first = min(d.first, i)
	}
	return "The full content is back in its place above, and stays there.", d.finish(), nil
}

func decode(arguments string, into any) error {
	if err := json.Unmarshal([]byte(arguments), into, json.RejectUnknownMembers(true)); err != nil {
		return fmt.Errorf("arguments: %w", err)
	}
	return nil
}

func (b *entry) hidden() bool { return b.frozen || b.compacted }

// bareCode accepts a code with or without the rest of its marker.
func bareCode(code string) string {
	return strings.TrimLeft(strings.TrimSuffix(strings.TrimSpace(code), markerEnd), "{#")
}

// lookUp returns the block with a code, if it has ever been folded.
func (e *Engine) lookUp(code string) (int, error) {
	i, err := strconv.ParseUint(bareCode(code), 36, 31)
	if err != nil || int(i) >= len(e.blocks) || !e.blocks[i].hidden() && !e.blocks[i].held {
		return 0, fmt.Errorf("code: nothing is folded under %q; %s with code %q lists what is", excerpt(code, headRoom), RecallTool, indexCode)
	}
	return int(i), nil
}
