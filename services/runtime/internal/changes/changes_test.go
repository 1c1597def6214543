package changes_test

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/services/runtime/internal/changes"
	"github.com/reins-dev/reins/services/runtime/sandbox"
)

func TestAFloodMakesFewReports(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		over := errors.New("over")
		var reports []*runtimev1.WatchReport
		err := changes.Gather(t.Context(), 10*time.Second, func(_ context.Context, report func(sandbox.Change)) error {
			report(sandbox.Change{Type: sandbox.Ready})
			for i := range 100_000 { // For 100 seconds of the test's clock.
				if report(sandbox.Change{Type: sandbox.Created, Path: strconv.Itoa(i)}); i%10 == 0 {
					time.Sleep(10 * time.Millisecond)
				}
			}
			time.Sleep(time.Minute)
			for _, what := range []sandbox.ChangeType{sandbox.Created, sandbox.Written, sandbox.ModeChanged} {
				report(sandbox.Change{Type: what, Path: "last"})
			}
			time.Sleep(100 * time.Millisecond)
			report(sandbox.Change{Type: sandbox.Removed, Path: "last"})
			return over
		}, func(report *runtimev1.WatchReport) error {
			reports = append(reports, report)
			assert.LessOrEqual(t, len(report.Changes), 100)
			return nil
		})
		require.ErrorIs(t, err, over)
		assert.LessOrEqual(t, len(reports), 22)
		assert.True(t, reports[0].Ready)
		assert.True(t, reports[5].Overflowed)
		calm := reports[len(reports)-2:]
		require.Len(t, calm[0].Changes, 1)
		assert.Equal(t, []string{"create", "remove"}, []string{calm[0].Changes[0].Type, calm[1].Changes[0].Type}, "a calm watch is prompt again")
	})
}
