//go:build linux

package robustness

import (
	"context"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/promise"
)

// ask is a program that runs its own tool. Two copies of it race to claim the answer, whatever that was.
func (s story) ask() {
	rules := s.newRules()
	id := s.post(rules)
	for s.ctx.Err() == nil {
		s.dawdle(rules)
		// Under a deadline, some are left to the timer alone.
		if rules.expiry == 0 || s.chance(60) {
			s.race(promise.TurnKey{}, id, func(s story) {
				if s.chance(50) {
					s.withdraw(id)
				} else {
					s.reset("main")
				}
			})
		}
		if resolution := s.read(id); resolution.GetSupersededBy() != "" {
			id = resolution.GetSupersededBy()
		} else if resolution != nil {
			break
		}
	}
	claim := func(c caller) { story{c, s.agent}.claim(id) }
	s.together(claim, claim)
}

func (s story) post(under rules) string {
	request := &runtimev1.CreateAskRequest{
		Agent: s.agent, Session: "main", Prompt: "May I?", Action: &runtimev1.AskAction{Tool: "shell", InputJson: s.newInput()}, Quorum: &under.quorum,
	}
	if under.expiry > 0 {
		request.ExpiresAfter = durationpb.New(under.expiry)
	}
	return s.insist(promise.Call{Op: promise.Ask, By: robot, Key: s.agent + "-ask"}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Runtime.CreateAsk(ctx, request)
		call.PendingID = reply.GetPending().GetId()
		return err
	}).PendingID
}

func (s story) withdraw(id string) {
	s.insist(promise.Call{Op: promise.Withdraw, By: robot, Key: s.newKey(), PendingID: id}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Runtime.WithdrawAsk(ctx, &runtimev1.WithdrawAskRequest{Id: id})
		call.Resolution = reply.GetPending().GetResolution()
		return err
	}, client.AlreadyResolved)
}

func (s story) claim(id string) {
	var input string
	told := s.insist(promise.Call{Op: promise.Claim, By: robot, Key: s.newKey(), PendingID: id}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Runtime.ClaimAsk(ctx, &runtimev1.ClaimAskRequest{Id: id})
		input, call.Resolution = reply.GetInputJson(), reply.GetPending().GetResolution()
		return err
	}, client.AlreadyResolved)
	if told.Code != "" {
		return
	}
	s.record(func(history *promise.Tenant) { history.Ran[input]++ })
	s.insist(promise.Call{Op: promise.Report, By: robot, Key: s.newKey(), PendingID: id}, func(ctx context.Context, via *client.Client, _ *promise.Call) error {
		_, err := via.Runtime.ReportAsk(ctx, &runtimev1.ReportAskRequest{Id: id, ResultJson: "{}"})
		return err
	})
}
