//go:build linux

package robustness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/reins-dev/reins/client"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/promise"
)

// ledger is the file, in each tenant's workspace, to which every tool adds its own input.
const ledger = "ledger"

// story is one agent's life. The tenants use the same names and idempotency keys, which must never meet.
type story struct {
	caller
	agent string
}

func (c caller) tellStories(worker int, enough <-chan struct{}) {
	for n := 0; c.ctx.Err() == nil; n++ {
		select {
		case <-enough:
			return
		case <-time.After(c.upTo(50 * time.Millisecond)):
		}
		switch s := (story{c, fmt.Sprintf("agent-%d-%d", worker, n)}); {
		case worker == 0 && n == 0, c.chance(5):
			s.pry("confined")
		case c.chance(50):
			s.ask()
		default:
			s.runTurns()
		}
	}
}

// shellInput is the input of a command that writes its mark to the ledger, and then lingers so that faults catch it.
func shellInput(mark string) string {
	_, seconds, _ := strings.Cut(mark, "+")
	if seconds == prying {
		return fmt.Sprintf(`{"command":"echo %s >>%s; sh %s"}`, mark, ledger, prying)
	}
	return fmt.Sprintf(`{"command":"echo %s >>%s; sleep %s"}`, mark, ledger, seconds)
}

func (s story) newInput() string {
	return shellInput(fmt.Sprintf("%s-%x+0.%03d", s.name, s.Uint64(), s.IntN(200)))
}

func (s story) newKey() string { return fmt.Sprintf("%s-%x", s.agent, s.Uint64()) }

// apply saves a plan. more has other keys of it, each with a comma after it.
func (s story) apply(shared bool, more string, replies ...string) {
	plan := fmt.Sprintf(`{"name": %q, "workspace": {"kind": "directory", "root": %q, "shared": %t}, "tools": {"approval": "always"}, %s
"harness": {"kind": "native", "model": {"provider": "scripted", "script": [%s, {"text": "done"}]}}}`, s.agent, s.workspace, shared, more, strings.Join(replies, ","))
	s.insist(promise.Call{Op: promise.Other, By: robot, Key: s.agent + "-apply"}, func(ctx context.Context, via *client.Client, _ *promise.Call) error {
		_, err := via.Runtime.ApplyAgent(ctx, &runtimev1.ApplyAgentRequest{Agent: s.agent, Plan: plan})
		return err
	})
}

func (s story) newReply() string {
	var calls []string
	for range pick(s.Rand, []int{1, 1, 2, 3}) {
		calls = append(calls, `{"tool": "shell", "input": `+s.newInput()+`}`)
	}
	return `{"calls": [` + strings.Join(calls, ",") + `]}`
}

// runTurns sees an agent's turns through to their ends. All but the first are held for a while.
func (s story) runTurns() {
	var approvals []string
	rules := s.newRules()
	if rules.quorum > 1 {
		approvals = append(approvals, fmt.Sprintf(`"quorum": %d`, rules.quorum))
	}
	if rules.expiry > 0 {
		approvals = append(approvals, fmt.Sprintf(`"expiresAfter": "%v", "onExpiry": %q`, rules.expiry, pick(s.Rand, []string{"reject", "cancel"})))
	}
	s.apply(s.chance(70), `"approvals": {`+strings.Join(approvals, ",")+`},`, []string{s.newReply(), s.newReply()}[s.IntN(2):]...)
	var turns []promise.TurnKey
	for n := range pick(s.Rand, []int{1, 1, 1, 2, 3}) {
		turns = append(turns, s.submit("main", fmt.Sprint("turn-", n)))
	}
	for _, turn := range turns {
		for state := s.await(turn); s.ctx.Err() == nil && !promise.Over(state.GetStatus()); state = s.await(turn) {
			if s.chance(3) {
				s.interrupt(pick(s.Rand, turns))
			} else if waiting := state.GetPendingIds(); len(waiting) > 0 {
				s.dawdle(rules)
				s.race(turn, pick(s.Rand, waiting), func(s story) { s.interrupt(turn) })
			}
		}
	}
	s.remove()
}

// rules is what an action needs besides one decision.
type rules struct {
	quorum uint32
	expiry time.Duration
}

func (s story) newRules() rules {
	chosen := rules{quorum: pick(s.Rand, []uint32{1, 1, 1, 1, 1, 2, 2, 3})}
	if s.chance(20) {
		chosen.expiry = time.Duration(1+s.IntN(300)) * time.Millisecond
	}
	return chosen
}

// dawdle makes decisions race with a deadline.
func (s story) dawdle(under rules) {
	if under.expiry > 0 {
		s.pause(s.upTo(under.expiry * 3 / 2))
	}
}

// runApproved sees one turn through, approving all that it asks for.
func (s story) runApproved() {
	turn := s.submit("main", "turn")
	for state := s.await(turn); s.ctx.Err() == nil && !promise.Over(state.GetStatus()); state = s.await(turn) {
		for _, id := range state.GetPendingIds() {
			s.send(promise.Call{Op: promise.Decide, By: deciders()[0], Key: s.newKey(), Turn: turn, PendingID: id, Decision: approval()})
		}
	}
	s.remove()
}

func approval() *supervisev1.Decision {
	return &supervisev1.Decision{Kind: &supervisev1.Decision_Approve{Approve: &supervisev1.Approve{}}}
}

func (s story) remove() {
	s.insist(promise.Call{Op: promise.Other, By: robot, Key: s.agent + "-delete"}, func(ctx context.Context, via *client.Client, _ *promise.Call) error {
		_, err := via.Runtime.DeleteAgent(ctx, &runtimev1.DeleteAgentRequest{Agent: s.agent})
		return err
	})
}

func (s story) submit(session, id string) promise.TurnKey {
	turn := promise.TurnKey{Agent: s.agent, Session: session, ID: id}
	s.insist(promise.Call{Op: promise.Submit, By: robot, Turn: turn}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Runtime.SubmitTurn(ctx, &runtimev1.SubmitTurnRequest{Agent: s.agent, Session: session, TurnId: id, Text: "Go."})
		call.Status = reply.GetTurn().GetStatus()
		return err
	})
	return turn
}

// await gives a turn a moment to park or end.
func (s story) await(turn promise.TurnKey) (state *runtimev1.Turn) {
	s.insist(promise.Call{Op: promise.ReadTurn, By: robot, Turn: turn}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Runtime.GetTurn(ctx, &runtimev1.GetTurnRequest{
			Agent: turn.Agent, Session: turn.Session, TurnId: turn.ID, Wait: durationpb.New(s.upTo(time.Second)),
		})
		state, call.Status = reply.GetTurn(), reply.GetTurn().GetStatus()
		return err
	})
	if state.GetStatus() == runtimev1.TurnStatus_TURN_STATUS_FAILED && (!s.fills || !noRoom.MatchString(state.GetError())) {
		s.abort("turn %v failed: %s", turn, state.GetError())
	}
	return state
}

// interrupt cancels a turn, or resets its session.
func (s story) interrupt(turn promise.TurnKey) {
	if s.chance(50) {
		s.reset(turn.Session)
		return
	}
	s.insist(promise.Call{Op: promise.Cancel, By: robot, Turn: turn}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Runtime.CancelTurn(ctx, &runtimev1.CancelTurnRequest{Agent: turn.Agent, Session: turn.Session, TurnId: turn.ID})
		call.Status = reply.GetTurn().GetStatus()
		return err
	})
}

func (s story) reset(session string) {
	call := promise.Call{Op: promise.Reset, By: robot, Key: s.newKey(), Turn: promise.TurnKey{Agent: s.agent, Session: session}}
	s.insist(call, func(ctx context.Context, via *client.Client, _ *promise.Call) error {
		_, err := via.Runtime.ResetSession(ctx, &runtimev1.ResetSessionRequest{Agent: s.agent, Session: session})
		return err
	})
}

// race has people decide an action at once, while others read it, or retire it.
func (s story) race(turn promise.TurnKey, id string, retire func(story)) {
	var racers []func(caller)
	enter := func(percent int, act func(story)) {
		if s.chance(percent) {
			racers = append(racers, func(c caller) { act(story{c, s.agent}) })
		}
	}
	for _, percent := range []int{100, 50, 30} {
		enter(percent, func(s story) { s.decide(turn, id) })
	}
	enter(30, func(s story) { s.read(id) })
	enter(10, func(s story) { s.trespass(id) })
	enter(12, func(s story) {
		s.pause(s.upTo(pick(s.Rand, []time.Duration{time.Millisecond, 100 * time.Millisecond})))
		retire(s)
	})
	s.together(racers...)
}

func (s story) decide(turn promise.TurnKey, id string) {
	decision := approval()
	if s.chance(25) {
		decision.Kind = &supervisev1.Decision_Reject{Reject: &supervisev1.Reject{Note: pick(s.Rand, []string{"", "Not now."}), Cancel: s.chance(15)}}
	} else if s.chance(30) {
		decision.GetApprove().InputJson = s.newInput()
	}
	call := promise.Call{Op: promise.Decide, By: pick(s.Rand, deciders()), Turn: turn, PendingID: id, Decision: decision}
	if s.chance(60) {
		call.Key = s.newKey()
	}
	for range pick(s.Rand, []int{1, 1, 1, 2}) {
		s.send(call)
	}
	if s.chance(30) {
		s.read(id)
	}
}

func (s story) send(decision promise.Call) {
	told := s.insist(decision, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		reply, err := via.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: call.PendingID, Decision: call.Decision})
		call.Resolution = reply.GetPending().GetResolution()
		return err
	}, client.AlreadyResolved)
	if told.Code == "" {
		s.decided.Add(1)
	}
}

// read looks an action up in the runtime, or in the index that follows it.
func (s story) read(id string) *supervisev1.Resolution {
	return s.insist(promise.Call{Op: promise.Read, By: robot, PendingID: id}, func(ctx context.Context, via *client.Client, call *promise.Call) error {
		if s.chance(40) {
			reply, err := via.Inbox.GetPending(ctx, &supervisev1.GetPendingRequest{Id: id})
			call.Resolution = reply.GetPending().GetResolution()
			return err
		}
		page, err := via.Inbox.ListPending(ctx, &supervisev1.ListPendingRequest{Status: "all", Agent: s.agent})
		if i := slices.IndexFunc(page.GetItems(), func(item *supervisev1.PendingAction) bool { return item.GetId() == id }); i >= 0 {
			call.Resolution = page.GetItems()[i].GetResolution()
		} else if err == nil {
			call.Code = client.NotFound
		}
		return err
	}, client.NotFound).Resolution
}

func (s story) trespass(id string) {
	s.try(promise.Call{Op: promise.Trespass, By: robot, PendingID: id}, func(ctx context.Context, via *client.Client, _ *promise.Call) (err error) {
		switch s.IntN(3) {
		case 0:
			_, err = via.Inbox.GetTrace(ctx, &supervisev1.GetTraceRequest{Id: id})
		case 1:
			_, err = via.Runtime.WithdrawAsk(ctx, &runtimev1.WithdrawAskRequest{Id: id})
		default:
			_, err = via.Inbox.Decide(ctx, &supervisev1.DecideRequest{Id: id, Decision: approval()})
		}
		return err
	}, client.NotFound)
}
