package exactjson

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/fault"
)

func list(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }

func check(schema, value string) error {
	compiled, err := CompileSchema("schema", schema)
	if err != nil {
		return err
	}
	return compiled.Validate("input", value)
}

func TestACostlySchemaIsStopped(t *testing.T) {
	// Each definition applies the next one twice. The long text makes the steps add up sooner.
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, `"d%d": {"allOf": [{"$ref": "root#/$defs/d%d"}, {"$ref": "root#/$defs/d%[2]d"}]}, `, i, i+1)
	}
	doubling.WriteString(`"d60": {}`)
	long := `"` + strings.Repeat("a", 100_000) + `"`
	for name, c := range map[string][2]string{
		"references": {`{"$id": "reins:///root", "$ref": "#/$defs/d0", "$defs": {` + doubling.String() + `}}`, long},
		"a dynamic anchor": {`{"$id": "reins:///root", "$ref": "inner", "$defs": {` + doubling.String() + `,
			"a/b c%": {"$dynamicAnchor": "x", "$ref": "#/$defs/d0"},
			"inner": {"$id": "inner", "$dynamicRef": "#x", "$defs": {"x": {"$dynamicAnchor": "x"}}}}}`, long},
		"an enum on every item":  {`{"items": {"enum": [1, ` + list("0", 20_000) + `]}}`, list("2", 1000)},
		"branches on every item": {`{"items": {"anyOf": ` + list("true", 5000) + `}}`, list("2", 1000)},
		"deep failures":          {`{"items": {"$ref": "#"}, "type": "array"}`, strings.Repeat("[", 190) + list("0", 100_000) + strings.Repeat("]", 190)},
		"a pattern on a text":    {`{"pattern": "(a?){1000}b"}`, long},
		"a pattern by itself":    {`{"pattern": "` + strings.Repeat("a{1000}", 1000) + `"}`, `1`},
	} {
		err := check(c[0], c[1])
		assert.True(t, fault.Is(err, fault.TooLarge), "%s: %v", name, err)
		assert.ErrorContains(t, err, "limit of 1000000 steps", name)
	}
	for _, number := range []string{"1e999999", "1E-99999999999999999999", strings.Repeat("9", 1001)} {
		assert.ErrorContains(t, check(`{"minimum": 0}`, number), "input: has a number of over 1000 digits")
		assert.ErrorContains(t, check(`{"minimum": `+number+`}`, "1"), "schema: has a number of over 1000 digits")
	}
}

func TestAMegabyteOfRecordsFitsTheMeterEveryTime(t *testing.T) {
	schema, err := CompileSchema("schema", `{"type": "array", "items": {"type": "object", "required": ["id"], "additionalProperties": false,
		"properties": {"id": {"type": "integer", "minimum": 0}, "sku": {"pattern": "^[A-Z]{3}-[0-9]+$"}, "state": {"enum": ["new", "paid", "sent"]}}}}`)
	require.NoError(t, err)
	records := list(`{"id":12345,"sku":"ABC-123456","state":"paid"}`, 32_000)
	for range 4 {
		require.NoError(t, schema.Validate("input", records))
	}
}

func TestTheMeterChangesNoVerdictAndNoMessage(t *testing.T) {
	const schema = `{"properties": {"e": {"enum": ["a", 1]}, "c": {"const": null}, "f": {"format": "date"}, "r": {"format": "regex"},
		"p": {"pattern": "^a"}, "n": {"not": {"const": 1}}, "k": {"propertyNames": {"enum": ["x"]}}, "none": {"enum": []}}}`
	plain, err := OwnSchema(schema)
	require.NoError(t, err)
	require.NoError(t, check(schema, `{"e": 1.0, "c": null, "f": "2030-01-31", "r": "a+", "p": "ab", "n": 2, "k": {"x": 1}}`))
	for _, value := range []string{`{"e": "b"}`, `{"c": 0}`, `{"f": "soon"}`, `{"r": "("}`, `{"p": "b"}`, `{"n": 1}`, `{"k": {"y": 1}}`, `{"none": 1}`} {
		want := plain.Validate("input", value)
		require.Error(t, want, value)
		assert.Equal(t, want, check(schema, value))
	}
}
