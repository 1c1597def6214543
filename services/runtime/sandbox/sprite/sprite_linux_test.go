package sprite_test

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/spritetest"
	"github.com/reins-dev/reins/services/runtime/sandbox"
	"github.com/reins-dev/reins/services/runtime/sandbox/sandboxtest"
	"github.com/reins-dev/reins/services/runtime/sandbox/sprite"
)

func TestConformance(t *testing.T) {
	service := spritetest.Start(t)
	sandboxtest.Run(t, sprite.Provider{}, sandbox.Spec{BaseURL: service.URL, Token: spritetest.Token})
	assert.Empty(t, service.Names())
}

func TestARefusalDoesNotShowTheToken(t *testing.T) {
	_, err := sprite.Provider{}.Exists(t.Context(), sandbox.Spec{Name: "a", BaseURL: spritetest.Start(t).URL, Token: "wrong-secret"})
	require.ErrorContains(t, err, "401")
	assert.NotContains(t, err.Error(), "wrong-secret")
}

func TestWhatIsNoCheckpointCannotBeRestored(t *testing.T) {
	service := spritetest.Start(t)
	service.Add("a")
	for _, id := range []string{"Current", "v9"} {
		spec := sandbox.Spec{Name: "a", BaseURL: service.URL, Token: spritetest.Token, Options: []byte(`{"checkpoint": "` + id + `"}`)}
		require.ErrorIs(t, sprite.Provider{}.Start(t.Context(), spec), fs.ErrNotExist, id)
	}
}
