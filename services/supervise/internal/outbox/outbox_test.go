package outbox

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// failing answers with its errors in turn, and with the last from then on.
type failing []error

func (*failing) Wants(Event) bool { return true }

func (f *failing) Deliver(context.Context, Event) error {
	err := (*f)[0]
	if len(*f) > 1 {
		*f = (*f)[1:]
	}
	return err
}

func TestHowLongAnEventIsTried(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		sink failing
		took time.Duration
		err  error
	}{
		"refused":         {failing{ErrRefused}, 0, nil},
		"gone":            {failing{ErrGone}, 0, ErrGone},
		"asked to wait":   {failing{&BusyError{down, 20 * time.Minute}, nil}, 20 * time.Minute, nil},
		"asked for years": {failing{&BusyError{down, 1e4 * time.Hour}, nil}, time.Hour, nil},
		"down for good":   {failing{down}, 72 * time.Hour, nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := insist(t.Context(), &c.sink, Event{InboxEvent: &supervisev1.InboxEvent{At: timestamppb.New(began)}}, slog.New(slog.DiscardHandler))
			assert.Equal(t, c.err, err, name)
			assert.InDelta(t, c.took, time.Since(began), float64(c.took/100), name)
		})
	}
}
