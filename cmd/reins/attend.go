package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/reins-dev/reins/client"
	"github.com/reins-dev/reins/cmd/reins/internal/view"
	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	supervisev1 "github.com/reins-dev/reins/gen/reins/supervise/v1"
	"github.com/reins-dev/reins/internal/ids"
)

// narrate hands each event to handle until that says it is done, and flushes the story whenever the feed is quiet.
func narrate(ctx context.Context, feed *client.Feed[*runtimev1.AgentEvent], story *view.Story, handle func(*runtimev1.AgentEvent) (done bool, err error)) error {
	const quiet = 300 * time.Millisecond
	events, failed := make(chan *runtimev1.AgentEvent), make(chan error, 1)
	go func() {
		for event, err := range feed.Events() {
			if err != nil {
				failed <- err
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
			}
		}
	}()
	var lull <-chan time.Time
	for {
		select {
		case event := <-events:
			if done, err := handle(event); done || err != nil {
				return err
			}
			lull = time.After(quiet)
		case <-lull:
			story.Flush()
		case err := <-failed:
			return err
		}
	}
}

// answerer deals with a request that has just been shown. It may leave it pending.
type answerer func(context.Context, *supervisev1.PendingAction) error

// ending is how an attended turn went.
type ending struct {
	// err is set if the turn could not be followed to its end.
	err          error
	end          *runtimev1.TurnEnd
	blockedHosts []string
}

func (e ending) exit() error {
	if e.err == nil && e.end.GetStatus() != runtimev1.TurnStatus_TURN_STATUS_COMPLETED {
		return &exitError{status: exitFailed}
	}
	return e.err
}

// attend submits a turn and shows it until it ends. If ctx ends first, it cancels the turn.
func (c *call) attend(interruptible context.Context, request *runtimev1.SubmitTurnRequest, answer answerer) (result ending) {
	ctx, stop := context.WithCancel(c.tellingOutages(interruptible))
	defer stop()
	feed, err := c.WatchAgent(ctx, &runtimev1.WatchAgentRequest{Agent: request.GetAgent(), Session: request.GetSession()})
	if err != nil {
		return ending{err: err}
	}
	// With an id of our own, even a turn whose submission was interrupted can be cancelled.
	request.TurnId = ids.New("t")
	defer func() {
		if result.err != nil && interruptible.Err() != nil {
			result.err = c.abandon(interruptible, request)
		}
	}()
	submitted, err := c.Runtime.SubmitTurn(ctx, request)
	if err != nil {
		return ending{err: err}
	}
	if submitted.GetTurn().GetStatus() == runtimev1.TurnStatus_TURN_STATUS_QUEUED {
		c.out.Say(view.Dim, "Waiting behind an earlier turn of this session. `reins inbox` shows whether it needs an answer.")
	}

	story := view.NewStory(c.out)
	result.err = narrate(ctx, feed, story, func(event *runtimev1.AgentEvent) (bool, error) {
		if event.GetTurnId() != request.GetTurnId() || event.GetTurnSubmitted() != nil {
			return false, nil
		}
		story.Tell(event)
		if notice := event.GetSandboxNotice(); notice.GetCause() == "host_blocked" && !slices.Contains(result.blockedHosts, notice.GetSubject()) {
			result.blockedHosts = append(result.blockedHosts, notice.GetSubject())
		}
		if created := event.GetRequestCreated(); created != nil {
			return false, answer(ctx, created.GetPending())
		}
		result.end = event.GetTurnEnded()
		return result.end != nil, c.out.Err()
	})
	return result
}

func (c *call) abandon(ctx context.Context, turn *runtimev1.SubmitTurnRequest) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	c.out.Blank()
	reply, err := client.Retry(ctx, c.Runtime.CancelTurn, &runtimev1.CancelTurnRequest{Agent: turn.GetAgent(), Session: turn.GetSession(), TurnId: turn.GetTurnId()})
	switch {
	case err == nil:
		c.out.Line(view.Dim, "Turn %s %s.", turn.GetTurnId(), view.Enum(reply.GetTurn().GetStatus()))
	case !errors.Is(err, client.NotFound) && !errors.Is(err, client.AlreadyResolved):
		return &exitError{exitInterrupted, advise(fmt.Errorf("the turn could not be cancelled: %w", err),
			"Try again with: reins turn cancel %s", view.Shell(turn.GetAgent(), turn.GetSession(), turn.GetTurnId()))}
	}
	return &exitError{status: exitInterrupted}
}
