package client

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/pause"
)

// longPoll is below the idle timeout of common load balancers.
const longPoll = 50 * time.Second

// poll makes one long poll. If that fails it retries with no wait, so that the server's return is known at once.
func poll[Request, Reply any](
	ctx context.Context, call func(context.Context, Request, ...grpc.CallOption) (Reply, error), request Request, wait **durationpb.Duration,
) (Reply, error) {
	*wait = durationpb.New(longPoll)
	reply, err := call(ctx, request)
	if !mayPass(err) {
		return reply, err
	}
	// The pause keeps a server that refuses only long polls from being asked without a break.
	if err := pause.For(ctx, pauseAfter(err, 5*firstPause)); err != nil {
		return reply, err
	}
	*wait = nil
	return Retry(ctx, call, request)
}

// WaitPending returns an action once it is resolved. It outlasts restarts of the server.
func (c *Client) WaitPending(ctx context.Context, id string) (*supervisev1.PendingAction, error) {
	request := &supervisev1.GetPendingRequest{Id: id}
	for {
		reply, err := poll(ctx, c.Inbox.GetPending, request, &request.Wait)
		if err != nil || reply.GetPending().GetResolution() != nil {
			return reply.GetPending(), err
		}
	}
}

// WaitDecision is WaitPending for whoever asked: when an edit under a quorum takes an action's place, it goes on to
// wait for that. The action that it returns may therefore have another id, which is the one to claim.
func (c *Client) WaitDecision(ctx context.Context, id string) (*supervisev1.PendingAction, error) {
	for {
		pending, err := c.WaitPending(ctx, id)
		if id = pending.GetResolution().GetSupersededBy(); id == "" {
			return pending, err
		}
	}
}

// WaitTurn returns a turn once it is parked or over. It outlasts restarts of the server.
func (c *Client) WaitTurn(ctx context.Context, agent, session, turnID string) (*runtimev1.Turn, error) {
	request := &runtimev1.GetTurnRequest{Agent: agent, Session: session, TurnId: turnID}
	for {
		reply, err := poll(ctx, c.Runtime.GetTurn, request, &request.Wait)
		status := reply.GetTurn().GetStatus()
		if status != runtimev1.TurnStatus_TURN_STATUS_QUEUED && status != runtimev1.TurnStatus_TURN_STATUS_RUNNING {
			return reply.GetTurn(), err
		}
	}
}
