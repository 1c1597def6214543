package engine

import (
	"context"
	"errors"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/internal/ids"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

// relayAgainAfter is how soon a request is repeated, since a replica that restarts forgets it.
const relayAgainAfter = 10 * time.Second

// startAnywhere is StartAgent for a turn. A turn has no token with which to call the replica that keeps the agent's
// files, so it asks through the journal.
func (e *Engine) startAnywhere(ctx context.Context, key journal.Key, by string) error {
	_, err := e.StartAgent(ctx, key, by)
	elsewhere, ok := errors.AsType[*Elsewhere](err)
	if !ok {
		return err
	}
	request, answer := &runtimev1.StartRelayed{Id: ids.New("s"), Replica: elsewhere.Replica, By: by}, make(chan string, 1)
	e.lifecycles.relays.Store(request.Id, answer)
	defer e.lifecycles.relays.Delete(request.Id)
	for !e.isDown(elsewhere.Replica) {
		if _, err := e.Journal.Append(ctx, key, relaying(request)); err != nil {
			return err
		}
		select {
		case failure := <-answer:
			if failure != "" {
				return fault.New(fault.Invalid, "%s", failure)
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(relayAgainAfter):
		}
	}
	return elsewhere
}

// hearRelay must not block, since the journal calls it.
func (e *Engine) hearRelay(key journal.Key, relayed *runtimev1.StartRelayed) {
	if relayed.Replica == e.Replica {
		e.chore(func() {
			answer := &runtimev1.StartRelayed{Id: relayed.Id}
			if _, err := e.StartAgent(e.working, key, relayed.By); err != nil {
				answer.Error = session.CleanPrompt(explain(err))
			}
			e.record(key, relaying(answer))
		})
	} else if waiting, ok := e.lifecycles.relays.Load(relayed.Id); ok && relayed.Replica == "" {
		select {
		case waiting.(chan string) <- relayed.Error:
		default:
		}
	}
}

func relaying(relayed *runtimev1.StartRelayed) journal.Command {
	return func(tx *journal.Tx) error {
		tx.Emit(relayed)
		return nil
	}
}
