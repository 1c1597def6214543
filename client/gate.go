package client

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
)

// How long a withdrawal and a report wait for a server that is down.
const (
	withdrawPatience = 5 * time.Second
	reportPatience   = time.Minute
)

// ErrNotReported marks the error of a tool that ran, but whose result the server did not record.
var ErrNotReported = errors.New("it ran, but its result was not recorded")

// ErrNotWithdrawn marks the error of a wait that was called off, but whose ask may still be pending.
var ErrNotWithdrawn = errors.New("could not be withdrawn")

// NotApprovedError is an ask that was rejected or retired.
type NotApprovedError struct {
	Pending *supervisev1.PendingAction
}

func (e *NotApprovedError) Error() string {
	return fmt.Sprintf("%s was not approved", e.Pending.GetId())
}

// Tool does what was approved. Its input is the approver's edit, if there is one. Its result may be nil.
type Tool func(ctx context.Context, input json.RawMessage) (result json.RawMessage, err error)

// Gate puts an ask in the inbox and goes on as [Client.RunApproved]. It needs a token with the ask scope.
func (c *Client) Gate(ctx context.Context, ask *runtimev1.CreateAskRequest, tool Tool) error {
	pending, err := c.Ask(ctx, ask)
	if err != nil {
		return err
	}
	return c.RunApproved(ctx, pending.GetId(), tool)
}

// Ask puts an ask in the inbox, once, however often it has to try.
func (c *Client) Ask(ctx context.Context, ask *runtimev1.CreateAskRequest) (*supervisev1.PendingAction, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	// The call outlives ctx a little, since only an ask whose id is known can be withdrawn.
	posting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(withdrawPatience, cancel) })()
	created, err := Retry(posting, c.Runtime.CreateAsk, ask)
	if errors.Is(err, context.Canceled) {
		return nil, ctx.Err()
	}
	return created.GetPending(), err
}

// RunApproved waits for the decision on an ask, across restarts of the server. If it is approved, RunApproved claims
// it, runs the tool, reports the result and returns the tool's error. Otherwise it returns a [*NotApprovedError].
// If ctx ends during the wait, the ask is withdrawn.
func (c *Client) RunApproved(ctx context.Context, id string, tool Tool) error {
	claim, err := c.Claim(ctx, id)
	if err != nil {
		return err
	}
	result, failure := tool(ctx, json.RawMessage(claim.GetInputJson()))
	if err := c.Report(ctx, claim.GetPending().GetId(), result, failure); err != nil {
		return errors.Join(failure, fmt.Errorf("%w: %w", ErrNotReported, err))
	}
	return failure
}

// fresh gives a write a key of its own. Two programs that claimed with the caller's key would both be told to run.
func fresh(ctx context.Context) context.Context { return WithIdempotencyKey(ctx, rand.Text()) }

// Claim is the part of [Client.RunApproved] that comes before the tool. Report under the id that it returns.
func (c *Client) Claim(ctx context.Context, id string) (*runtimev1.ClaimAskResponse, error) {
	pending, err := c.WaitDecision(ctx, id)
	if ctx.Err() != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawPatience)
		defer cancel()
		if err := c.Withdraw(cleanup, id); err != nil {
			return nil, fmt.Errorf("%w, and %s %w: %w", ctx.Err(), id, ErrNotWithdrawn, err)
		}
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	if pending.GetResolution().GetDecision() != supervisev1.DecisionKind_DECISION_KIND_APPROVE {
		return nil, &NotApprovedError{pending}
	}
	return Retry(fresh(ctx), c.Runtime.ClaimAsk, &runtimev1.ClaimAskRequest{Id: pending.GetId()})
}

// Report records what came of a claimed ask, even if ctx has ended.
func (c *Client) Report(ctx context.Context, id string, result json.RawMessage, failure error) error {
	report := &runtimev1.ReportAskRequest{Id: id, ResultJson: string(result)}
	if failure != nil {
		report.Error = strings.ToValidUTF8(failure.Error(), "\uFFFD")
	}
	cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), reportPatience)
	defer cancel()
	_, err := Retry(fresh(cleanup), c.Runtime.ReportAsk, report)
	return err
}

// Withdraw takes back an ask, or the edit that has taken its place. One that has ended stays as it ended.
func (c *Client) Withdraw(ctx context.Context, id string) error {
	for id != "" {
		_, err := Retry(fresh(ctx), c.Runtime.WithdrawAsk, &runtimev1.WithdrawAskRequest{Id: id})
		ended, ok := errors.AsType[*Error](err)
		if !ok || ended.Code != AlreadyResolved {
			return err
		}
		id = ended.Resolution.GetSupersededBy()
	}
	return nil
}
