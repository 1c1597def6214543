package engine

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	runtimev1 "github.com/reins-dev/reins/gen/reins/runtime/v1"
	"github.com/reins-dev/reins/internal/fault"
	"github.com/reins-dev/reins/services/runtime/harness"
	"github.com/reins-dev/reins/services/runtime/internal/journal"
	"github.com/reins-dev/reins/services/runtime/internal/session"
)

var (
	// errFenced refuses a write for a turn that has ended or has another owner.
	errFenced   = errors.New("the turn has ended or moved to another replica")
	errDraining = errors.New("the replica is stopping")
	errAsleep   = errors.New("the turn has been parked for long")
)

// run is one call of a harness's Run, and is the harness.Turn that it gets.
type run struct {
	*Engine
	key      journal.Key
	watch    *journal.Watch
	turn     *runtimev1.TurnState
	instance *instance
	info     harness.TurnInfo
	prompt   *runtimev1.TurnSubmitted
	// stop ends the context that the harness was given.
	stop  context.CancelCauseFunc
	spans spans

	view atomic.Pointer[view]
	// viewing orders changes of view, and writing the run's appends.
	viewing, writing sync.Mutex
	// grants are the permitted steps that an earlier run left, which an identical call takes over.
	grants []*runtimev1.StepState
	// memo goes with the model's next message.
	memo string
	raw  rawFrames
	seat seat
	// unwritten counts the scripted model's calls that the next reply will record.
	unwritten atomic.Int64
}

// runTurn runs a turn until it parks, ends or is taken away. After an error it is tried again.
func (e *Engine) runTurn(key journal.Key, watch *journal.Watch, state *runtimev1.SessionState) error {
	ctx, stop := context.WithCancelCause(e.working)
	defer stop(nil)
	r := &run{Engine: e, key: key, watch: watch, turn: state.Turn, stop: stop}
	ctx, err := r.prepare(ctx, state)
	defer r.spans.end()
	if err != nil {
		return ignoreFenced(err)
	}
	before := r.view.Load().session.Last

	if r.instance, err = e.acquire(ctx, key, r.turn); fault.Is(err, fault.Unavailable) {
		return err
	} else if err != nil {
		return r.end(ctx, session.Failed(explain(err)))
	}
	defer e.instances.release(r.instance)

	go r.follow(ctx)
	err = r.callHarness(ctx)
	stopped := ctx.Err() != nil
	if stopped && r.instance.plan.HasProcess() { // It may have been writing while a reset deleted its files.
		e.forgetConversations(key)
	}
	// What is recorded from here on belongs to the turn even though the harness has been stopped.
	ctx = e.outlasting(ctx)
	r.reportNotices(ctx)
	now := r.view.Load().session
	switch {
	case stopped || errors.Is(err, errFenced) || errors.Is(err, errDraining):
		return nil
	case err != nil && !errors.Is(err, harness.ErrParked):
		return r.end(ctx, session.Failed(explain(err)))
	case err != nil && journal.Parked(now.Turn):
		return nil
	case now.Last == before && (err != nil || len(now.Turn.Notes) > 0):
		return r.end(ctx, session.Failed("the harness stopped without finishing the turn or waiting for a person"))
	case err != nil:
		return nil
	}
	return ignoreFenced(r.write(ctx, complete))
}

// prepare loads the turn, and closes the steps that a dead runner left running.
func (r *run) prepare(ctx context.Context, state *runtimev1.SessionState) (context.Context, error) {
	submitted, err := r.Journal.Entry(ctx, r.turn.Submitted)
	if err != nil {
		return ctx, err
	}
	ctx = r.beginSpan(ctx, submitted, state.Last)
	if err := r.look(ctx, state); err != nil {
		return ctx, err
	}
	r.prompt = journal.First(submitted, (*runtimev1.Event).GetTurnSubmitted)
	r.info = harness.TurnInfo{
		Conversation: fmt.Sprintf(conversationName, state.First, state.Generation),
		TurnID:       r.turn.Id, Prompt: r.prompt.Text, By: r.prompt.By, Replies: int(r.turn.Replies),
	}
	if err := r.loadSettings(ctx); err != nil {
		return ctx, err
	}
	if state.SavedInstance == r.turn.Instance {
		r.info.Saved = state.Saved
	}
	for i, step := range r.Steps() {
		switch step.State {
		case harness.StepBegun:
			r.info.Interrupted = append(r.info.Interrupted, step)
		case harness.StepPermitted:
			r.grants = append(r.grants, r.turn.Steps[i])
		}
	}
	if len(r.info.Interrupted) == 0 {
		return ctx, nil
	}
	return ctx, r.write(ctx, func(tx *journal.Tx) error {
		session.Interrupt(tx)
		return nil
	})
}

func (r *run) callHarness(ctx context.Context) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			r.Log.ErrorContext(ctx, "a harness panicked", "cause", cause, "stack", string(debug.Stack()))
			err = fmt.Errorf("the harness crashed: %v", cause)
		}
	}()
	if r.instance.plan.HasProcess() {
		if err := r.seats.take(ctx, &r.seat); err != nil {
			return err
		}
		defer r.seats.leave(&r.seat)
	}
	return r.instance.harness.Run(ctx, r)
}

// follow keeps the view current, and stops the harness when the turn is over, asleep or being handed over.
func (r *run) follow(ctx context.Context) {
	draining := r.draining.Done()
	for ctx.Err() == nil {
		changed := r.watch.Changed()
		err := r.retry(ctx, func() error {
			state, err := r.watch.Session(ctx)
			if err != nil {
				return err
			}
			return r.look(ctx, state)
		})
		if err != nil {
			r.stop(err)
			return
		}
		turn := r.view.Load().session.Turn
		if draining == nil {
			r.stopUnlessExecuting(errDraining)
		}
		var asleep <-chan time.Time
		var wanted <-chan claim
		if journal.Parked(turn) && !executing(turn) {
			asleep, wanted = time.After(r.SleepAfter), r.seat.claims(&r.seats)
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-draining:
			draining = nil
		case <-asleep:
			r.stopUnlessExecuting(errAsleep)
		case c := <-wanted:
			r.yield(c)
		}
	}
}

// stopUnlessExecuting waits for an append that is on its way, since that may be the one that begins a tool.
func (r *run) stopUnlessExecuting(cause error) bool {
	r.writing.Lock()
	defer r.writing.Unlock()
	idle := !executing(r.view.Load().session.Turn)
	if idle {
		r.stop(cause)
	}
	return idle
}

func executing(turn *runtimev1.TurnState) bool {
	for _, step := range turn.GetSteps() {
		if step.Phase == runtimev1.Phase_PHASE_BEGUN {
			return true
		}
	}
	return false
}

func (r *run) owns(state *runtimev1.SessionState) bool {
	return state.Turn.GetId() == r.turn.Id && state.Turn.GetEpoch() == r.turn.Epoch
}

// write appends for the turn, if it is still this run's. It waits out an outage of the store, and the mark that
// it leaves in the state keeps a retry from happening twice.
func (r *run) write(ctx context.Context, command journal.Command) error {
	r.writing.Lock()
	defer r.writing.Unlock()
	mark, frames := rand.Uint64(), r.raw.take()
	var state *runtimev1.SessionState
	err := r.retry(ctx, func() (err error) {
		state, err = r.Journal.Append(ctx, r.key, func(tx *journal.Tx) error {
			switch {
			case !r.owns(tx.Session):
				return errFenced
			case tx.Session.Turn.LastWrite == mark:
				return nil
			}
			tx.Session.Turn.LastWrite = mark
			if frames != nil {
				tx.Emit(&runtimev1.RawFrames{TurnId: r.turn.Id, Frames: frames})
			}
			return command(tx)
		})
		return err
	})
	if state != nil {
		r.watch.Offer(state.Last, state)
	}
	if err != nil || !r.owns(state) {
		return err
	}
	return r.retry(ctx, func() error { return r.look(ctx, state) })
}

// complete leaves a turn running if someone has said what the model has yet to hear.
func complete(tx *journal.Tx) error {
	if len(tx.Session.Turn.Notes) == 0 {
		session.End(tx, session.Completed())
	}
	return nil
}

func (r *run) end(ctx context.Context, ending session.Ending) error {
	r.spans.fail()
	return ignoreFenced(r.write(ctx, func(tx *journal.Tx) error {
		session.End(tx, ending)
		return nil
	}))
}

func ignoreFenced(err error) error {
	if errors.Is(err, errFenced) {
		return nil
	}
	return err
}

// explain gives the cause of a failed turn, leaving out what a fault keeps private.
func explain(err error) string {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.Message
	}
	return err.Error()
}
