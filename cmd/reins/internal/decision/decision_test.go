package decision

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFormAsksForWhatTheSchemaChecks(t *testing.T) {
	form := NewForm(`{"properties":{"a":true,"b":{"type":"integer","title":"Count","Title":"Age"}},"Properties":{"c":{}}}`)
	form.Fill("1")
	_, title, _ := form.Next()
	require.Equal(t, "Count", title)
	answer, done := form.Fill("2")
	require.True(t, done)
	require.Equal(t, `{"a":"1","b":2}`, answer)
}
