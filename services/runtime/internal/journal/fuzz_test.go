package journal

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/internal/era"
)

func FuzzACursorOpensOnlyAsItWasSealed(f *testing.F) {
	j := &Journal{secret: "made up"}
	ours, theirs := j.Sealer("ours"), j.Sealer("theirs")
	f.Add(int64(7), uint32(1), "e_1", ours.Seal(Place{7, 2}))
	f.Add(int64(-1), uint32(math.MaxUint32), "", "0")
	f.Fuzz(func(t *testing.T, position int64, passed uint32, eraID, typed string) {
		place := Place{position & math.MaxInt64, passed}
		sealed, claimed := era.Split(era.Cursor(ours.Seal(place), eraID))
		require.Equal(t, eraID, claimed)
		opened, ok := ours.Open(sealed)
		require.True(t, ok)
		require.Equal(t, place, opened)
		_, ok = theirs.Open(sealed)
		require.False(t, ok)
		if opened, ok := ours.Open(typed); ok {
			require.Equal(t, strings.ToLower(typed), ours.Seal(opened))
		}
	})
}
