package local_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func TestCheckpointsAreDeletedSideBySide(t *testing.T) {
	saver := open(t, newSpec(t)).(sandbox.Checkpointer)
	for range 32 {
		_, err := saver.Checkpoint(t.Context(), "")
		require.NoError(t, err)
	}
	all, err := saver.Checkpoints(t.Context())
	require.NoError(t, err)
	var deleting sync.WaitGroup
	for _, saved := range all {
		deleting.Go(func() { assert.NoError(t, saver.DeleteCheckpoint(t.Context(), saved.ID)) })
	}
	deleting.Wait()
	all, err = saver.Checkpoints(t.Context())
	require.NoError(t, err)
	assert.Empty(t, all)
}
