package expr

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestConditions(t *testing.T) {
	input, err := JSON(`{"id": 9007199254740993, "price": 1.5, "tags": ["a", 2], "many": [` + strings.Repeat("0,", 200) + `0]}`)
	require.NoError(t, err)
	for source, want := range map[string]string{
		`input.id == 9007199254740993 && input.id != 9007199254740992`: "",
		`input.price < 2 && 2 in input.tags && !has(input.absent)`:     "",
		`input.absent == 1`:       "no such key",
		`input.price`:             "neither true nor false",
		`1 + 1`:                   "must give true or false",
		`imput.id == 1`:           "undeclared reference to 'imput'",
		strings.Repeat("!", 5000): "size exceeds limit",
		`input.many.all(a, input.many.all(b, input.many.all(c, a + b == c)))`: "operation",
	} {
		holds := false
		condition, err := Compile(source, "input")
		if err == nil {
			holds, err = condition.Holds(t.Context(), map[string]any{"input": input})
		}
		if assert.Equal(t, want == "", holds, "%.60s: %v", source, err); want != "" {
			assert.ErrorContains(t, err, want)
		}
	}
}
