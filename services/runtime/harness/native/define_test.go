package native_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/harness/native"
)

func TestAToolRunsTheKeyThatItsSchemaChecked(t *testing.T) {
	type input struct {
		Path string `json:"path"`
	}
	tool := native.Definition[input]{
		Schema: `{"properties":{"path":{"const":"a"}}}`,
		Run:    func(_ context.Context, _ harness.Turn, in input, _ harness.Step) (any, error) { return in.Path, nil },
	}.Tool()
	var step harness.Step
	step.Input = []byte(`{"path":"a","Path":"b"}`)
	result, err := tool.Run(t.Context(), nil, step)
	require.NoError(t, err)
	require.Equal(t, `"a"`, string(result.Output))

	call := harness.Call{Input: []byte(`{"path":"b","path":"a"}`)}
	tool.Describe(t.Context(), nil, &call)
	require.Contains(t, call.Invalid, "duplicate")
}
