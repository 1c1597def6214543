package exactjson

import (
	"maps"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/limits"
)

// What counts as one step, besides applying a subschema to a value.
const (
	bytesPerStep   = 256
	choicesPerStep = 32
	// Each failure keeps its path, so steps cost once more for every so many levels of the value.
	levelsPerStep = 16
	// A pattern's compiled size counts this many times, since it is memory as well as time.
	stepsPerInstruction = 4
)

// meter counts the work done with one schema. A few lines of $ref can ask for 2^n steps, and the library has no way
// to be stopped, so the meter gets in through its hooks and leaves by a panic.
type meter struct {
	mu          sync.Mutex
	left, scale int
	deadline    time.Time
}

type exhausted struct{}

func (m *meter) run(field string, depth int, work func() error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.left, m.scale, m.deadline = limits.SchemaSteps, 1+depth/levelsPerStep, time.Now().Add(limits.SchemaTime)
	defer func() {
		if cause := recover(); cause == (exhausted{}) {
			err = fault.New(fault.TooLarge, "%s: checking it is over the limit of %d steps or %s for a schema", field, limits.SchemaSteps, limits.SchemaTime)
		} else if cause != nil {
			panic(cause)
		}
	}()
	return work()
}

func (m *meter) charge(steps int) {
	if m.left -= steps * m.scale; m.left < 0 || time.Until(m.deadline) < 0 {
		panic(exhausted{})
	}
}

// attach makes a schema and all that it leads to pay, through the format hook, which runs before any subschema does.
func (m *meter) attach(s *jsonschema.Schema, seen map[*jsonschema.Schema]bool) {
	if s == nil || seen[s] {
		return
	}
	seen[s] = true
	branches := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	fixed := 1 + len(branches) + (len(s.Required)+len(s.Dependencies)+len(s.DependentRequired)+len(s.DependentSchemas))/choicesPerStep
	// These would run before the hook, and so for nothing.
	early := &jsonschema.Schema{DraftVersion: s.DraftVersion, Location: s.Location, Const: s.Const, Enum: s.Enum, Format: s.Format}
	choices := 0
	if s.Enum != nil {
		choices += stepsToCompare(s.Enum.Values)
	}
	if s.Const != nil {
		choices += stepsToCompare(*s.Const)
	}
	s.Const, s.Enum, s.Format = nil, nil, &jsonschema.Format{Validate: func(value any) error {
		steps := fixed + choices
		switch value := value.(type) {
		case string:
			steps = fixed + choices/choicesPerStep + len(value)/bytesPerStep
		case map[string]any:
			steps += len(value) * (1 + len(s.PatternProperties))
		case []any:
			if steps += len(value); s.UniqueItems {
				steps += stepsToCompare(value)
			}
		}
		if m.charge(steps); choices == 0 && early.Format == nil {
			return nil
		}
		return early.Validate(value)
	}}
	for _, next := range append(branches, subschemas(s)...) {
		m.attach(next, seen)
	}
}

// subschemas lists all but those of allOf, anyOf and oneOf. Some are nil.
func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := slices.Concat([]*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames, s.UnevaluatedProperties,
		s.Contains, s.Items2020, s.UnevaluatedItems, s.ContentSchema,
	}, s.PrefixItems, slices.Collect(maps.Values(s.Properties)), slices.Collect(maps.Values(s.PatternProperties)),
		slices.Collect(maps.Values(s.DependentSchemas)))
	if s.DynamicRef != nil {
		all = append(all, s.DynamicRef.Ref)
	}
	for _, either := range slices.AppendSeq([]any{s.AdditionalProperties, s.Items, s.AdditionalItems}, maps.Values(s.Dependencies)) {
		switch either := either.(type) {
		case *jsonschema.Schema:
			all = append(all, either)
		case []*jsonschema.Schema:
			all = append(all, either...)
		}
	}
	return all
}

// pattern is a regular expression that pays for its size times the length of the text, which is its worst case.
type pattern struct {
	*regexp.Regexp
	size  int
	meter *meter
}

func (m *meter) compilePattern(source string) (jsonschema.Regexp, error) {
	m.charge(len(source))
	tree, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	size := instructions(tree)
	m.charge(size * stepsPerInstruction)
	compiled, err := regexp.Compile(source)
	return pattern{compiled, size, m}, err
}

func (p pattern) MatchString(text string) bool {
	p.meter.charge(p.size * len(text) / bytesPerStep)
	return p.Regexp.MatchString(text)
}

func instructions(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += instructions(sub)
	}
	return size * max(1, tree.Min, tree.Max)
}

// visit calls see for a decoded value and for all that is in it. The path is valid only during the call.
func visit(value any, path []string, see func(value any, path []string)) {
	see(value, path)
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			visit(member, append(path, key), see)
		}
	case []any:
		for i, item := range value {
			visit(item, append(path, strconv.Itoa(i)), see)
		}
	}
}

func stepsToCompare(value any) (steps int) {
	visit(value, make([]string, 0, levelsPerStep), func(value any, _ []string) {
		text, _ := value.(string)
		steps += 1 + len(text)/bytesPerStep
	})
	return steps
}

// decodeBounded refuses a number such as 1e999999, which the library would write out in full each time that it looks.
func decodeBounded(field, text string) (value any, depth int, err error) {
	if err = Decode([]byte(text), &value); err != nil {
		return nil, 0, fault.Field(field, "is not valid JSON: %s", strings.TrimPrefix(err.Error(), "jsontext: "))
	}
	visit(value, make([]string, 0, levelsPerStep), func(value any, path []string) {
		depth = max(depth, len(path))
		if number, ok := value.(Number); ok {
			digits, exponent, _ := strings.Cut(strings.ToLower(string(number)), "e")
			power, _ := strconv.ParseInt(exponent, 10, 32) // It gives the nearest that fits.
			if int64(len(digits))+max(power, -power) > limits.SchemaDigits {
				err = fault.Field(field, "has a number of over %d digits, which is the limit where a schema applies", limits.SchemaDigits)
			}
		}
	})
	return value, depth, err
}
