package plan

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
	"github.com/reins-dev/reins/internal/usertext"
)

// document is a plan as JSON, with the line on which each value was written. Going through JSON text keeps
// numbers and key order in tool inputs exactly as they were typed.
type document struct {
	json  []byte
	lines map[jsontext.Pointer]int
	// noted counts the bytes of the pointers in lines.
	noted int
}

func readDocument(text []byte) (*document, error) {
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	// YAML parsers refuse some valid JSON, such as tabs and surrogate pairs.
	if jsontext.Value(text).IsValid() {
		return readJSON(text)
	}
	return readYAML(text)
}

func readJSON(text []byte) (*document, error) {
	doc := &document{json: text, lines: map[jsontext.Pointer]int{}}
	decoder := jsontext.NewDecoder(bytes.NewReader(text))
	for line, offset := 1, int64(0); ; offset = decoder.InputOffset() {
		if _, err := decoder.ReadToken(); errors.Is(err, io.EOF) {
			return doc, nil
		} else if err != nil {
			return nil, err
		}
		line += bytes.Count(text[offset:decoder.InputOffset()], []byte("\n"))
		if decoder.StackDepth() > limits.JSONDepth {
			return nil, tooDeep(line)
		}
		doc.note(decoder.StackPointer, line)
	}
}

func readYAML(text []byte) (*document, error) {
	var root yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return nil, fault.Field("plan", "is empty")
	} else if err != nil {
		return nil, syntaxError(text, err)
	}
	// An empty document is only a --- at the end.
	for {
		var second yaml.Node
		if err := decoder.Decode(&second); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, syntaxError(text, err)
		} else if second.Content[0].Tag != "!!null" {
			return nil, fault.Field("plan", "line %d: a second document begins; put each plan in its own file", second.Line)
		}
	}
	var out bytes.Buffer
	doc := &document{lines: map[jsontext.Pointer]int{}}
	if err := doc.convert(jsontext.NewEncoder(&out), root.Content[0]); err != nil {
		return nil, err
	}
	doc.json = out.Bytes()
	return doc, nil
}

func syntaxError(text []byte, err error) error {
	return fault.Field("plan", "is not valid YAML or JSON: %s%s", strings.TrimPrefix(err.Error(), "yaml: "), usertext.YAMLHint(string(text)))
}

func tooDeep(line int) error {
	return fault.Field("plan", "line %d: nested deeper than %d levels", line, limits.JSONDepth)
}

func (d *document) convert(out *jsontext.Encoder, node *yaml.Node) error {
	if out.OutputOffset() > limits.Plan {
		return fault.New(fault.TooLarge, "plan: over the limit of %d bytes once its aliases are expanded", limits.Plan)
	}
	if out.StackDepth() > limits.JSONDepth {
		return tooDeep(node.Line)
	}
	switch node.Kind {
	case yaml.AliasNode:
		return d.convert(out, node.Alias)
	case yaml.MappingNode:
		return d.convertAll(out, node, jsontext.BeginObject, jsontext.EndObject)
	case yaml.SequenceNode:
		return d.convertAll(out, node, jsontext.BeginArray, jsontext.EndArray)
	}
	kind, written := out.StackIndex(out.StackDepth())
	if err := writeScalar(out, node, kind == '{' && written%2 == 0); errors.Is(err, jsontext.ErrDuplicateName) {
		return fault.Field("plan", "line %d: the key %q appears twice", node.Line, node.Value)
	} else if err != nil {
		return fault.Field("plan", "line %d: %q has no JSON form; put it in quotes", node.Line, node.Value)
	}
	d.note(out.StackPointer, node.Line)
	return nil
}

func (d *document) convertAll(out *jsontext.Encoder, node *yaml.Node, begin, end jsontext.Token) error {
	if err := out.WriteToken(begin); err != nil {
		return fault.Field("plan", "line %d: a key must be text", node.Line)
	}
	d.note(out.StackPointer, node.Line)
	for _, child := range node.Content {
		if err := d.convert(out, child); err != nil {
			return err
		}
	}
	return out.WriteToken(end)
}

func writeScalar(out *jsontext.Encoder, node *yaml.Node, isKey bool) error {
	switch tag := node.ShortTag(); {
	case isKey:
	case tag == "!!int" || tag == "!!float":
		return out.WriteValue(jsontext.Value(node.Value)) // 010 or 0x10 would be a guess, and is refused.
	case tag == "!!bool" || tag == "!!null":
		var value any
		if err := node.Decode(&value); err != nil {
			return err
		}
		return json.MarshalEncode(out, value)
	}
	return out.WriteToken(jsontext.String(node.Value))
}

// note gives up on a plan whose paths are far longer than its text, as when a long key has many values under it.
func (d *document) note(pointer func() jsontext.Pointer, line int) {
	const overhead = 64
	if d.noted > 8*limits.Plan {
		return
	}
	at := pointer()
	d.noted += overhead + len(at)
	if _, seen := d.lines[at]; !seen {
		d.lines[at] = line
	}
}

// errorAt names the field, and the line on which it or its nearest parent stands.
func (d *document) errorAt(at jsontext.Pointer, format string, args ...any) error {
	field := strings.TrimPrefix(strings.ReplaceAll(string(at), "/", "."), ".")
	if field == "" {
		field = "plan"
	}
	for d.lines[at] == 0 && at != "" {
		at = at.Parent()
	}
	return fault.New(fault.Invalid, "line %d: %s: %s", d.lines[at], field, fmt.Sprintf(format, args...))
}
