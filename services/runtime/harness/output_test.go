package harness_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/reins-dev/reins/services/runtime/harness"
)

func TestOutputKeepsBothEndsHoweverItIsWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		output, whole := harness.NewOutput(20), ""
		for i := range random.IntN(8) {
			chunk := strings.Repeat(fmt.Sprint(i), random.IntN(25))
			_, _ = output.Write([]byte(chunk))
			whole += chunk
		}
		if len(whole) > 20 {
			whole = fmt.Sprintf("%s\n[cut: %d bytes]\n%s", whole[:10], len(whole)-20, whole[len(whole)-10:])
		}
		require.Equal(t, whole, output.String())
	}
}
