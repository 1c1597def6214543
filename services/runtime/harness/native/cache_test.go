package native

import (
	"testing"

	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
)

func TestTheCacheOfTranscriptsIsBoundedInBytes(t *testing.T) {
	all := NewTranscripts()
	for _, key := range []string{"a", "b", "b", "c", "d"} {
		all.put(key, &transcript{size: mostTranscriptBytes / 3})
	}
	require.Equal(t, []string{"b", "c", "d"}, all.recent.Keys())

	huge := &transcript{size: mostTranscriptBytes}
	require.NoError(t, huge.read(&runtimev1.Entry{Position: 1}))
	require.Greater(t, huge.size, mostTranscriptBytes)
	all.put("huge", huge)
	require.Equal(t, []string{"huge"}, all.recent.Keys())
	require.Same(t, huge, all.take("huge"))
	require.Zero(t, all.size)
}
