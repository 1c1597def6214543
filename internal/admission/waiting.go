package admission

import (
	"context"
)

// waitingCall is the context of a write that goes on to wait.
type waitingCall struct {
	context.Context
	place *Share
}

type waitingKey struct{}

func (c *waitingCall) Value(key any) any {
	if key == (waitingKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func (c *waitingCall) leaveLane() {
	if c.place != nil {
		c.place.Add(-1)
		c.place = nil
	}
}

// OnlyWaiting is how a handler says that it has done its write, so that its wait keeps no other write out.
func OnlyWaiting(ctx context.Context) {
	if call, ok := ctx.Value(waitingKey{}).(*waitingCall); ok {
		call.leaveLane()
	}
}
