// Package expr compiles and runs the CEL conditions that rules are written in, within fixed bounds.
package expr

import (
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/ext"

	"github.com/reins-dev/reins/internal/limits"
)

// Condition is a compiled expression that gives true or false. It is safe for concurrent use.
type Condition struct{ program cel.Program }

// Compile checks a condition over variables, each of which may hold any value.
func Compile(source string, variables ...string) (*Condition, error) {
	options := []cel.EnvOption{ext.Strings(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(limits.Condition)}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := cel.NewEnv(options...)
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, at column %d", first.Message, first.Location.Column()+1)
	}
	if gives := checked.OutputType(); !gives.IsExactType(cel.BoolType) && !gives.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it must give true or false, not %s", gives)
	}
	program, err := env.Program(checked, cel.CostLimit(limits.ConditionCost), cel.InterruptCheckFrequency(100), cel.EvalOptions(cel.OptOptimize))
	if err != nil {
		return nil, err
	}
	return &Condition{program}, nil
}

// Holds runs the condition. It fails if it reads what is absent, passes a bound, or gives neither true nor false.
// A variable may be a func() any, which is called only if the condition reads it.
func (c *Condition) Holds(ctx context.Context, variables map[string]any) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, limits.ConditionTime)
	defer cancel()
	value, _, err := c.program.ContextEval(ctx, variables)
	if err != nil {
		return false, err
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, errors.New("it gave neither true nor false")
	}
	return holds, nil
}

// JSON makes a variable's value of JSON text, and null of no text. Whole numbers that fit 64 bits stay exact.
func JSON(text string) (value any, err error) {
	if text == "" {
		return nil, nil
	}
	exact := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, into *any) error {
		if decoder.PeekKind() != '0' {
			return errors.ErrUnsupported
		}
		number, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		if *into, err = strconv.ParseInt(string(number), 10, 64); err != nil {
			*into, err = strconv.ParseFloat(string(number), 64)
		}
		return err
	})
	err = json.UnmarshalRead(strings.NewReader(text), &value, json.WithUnmarshalers(exact))
	return value, err
}
